#include "ops/kernels/cached_attention.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ops/cpu/vectorized.h"

namespace ckpt::kernels {
namespace {

CKPT_VECTORIZED void attend(const CachedAttention<float>& args, int row, int head) {
  const int size = args.head_size;
  const int length = args.lengths[row];
  const float* query = args.query(row, head);
  std::vector<float> weights(length);
  for (int index = 0; index < length; ++index) {
    const float* key = args.key(row, head, index);
    float dot = 0;
#pragma omp simd reduction(+ : dot)
    for (int column = 0; column < size; ++column) dot += query[column] * key[column];
    weights[index] = args.capped(args.score(dot, head, length - 1 - index));
  }
  const float largest = std::ranges::max(weights);
  float sum = 0;
  for (float& weight : weights) sum += weight = std::exp(weight - largest);

  float* out = args.out + (int64_t{row} * args.heads + head) * size;
  std::fill_n(out, size, 0.0F);
  for (int index = 0; index < length; ++index) {
    const float* value = args.key(row, head, index) + args.key_to_value();
    const float weight = weights[index] / sum;
#pragma omp simd
    for (int column = 0; column < size; ++column) out[column] += weight * value[column];
  }
}

}  // namespace

void run(const CachedAttention<float>& args) {
#pragma omp parallel for
  for (int task = 0; task < args.rows * args.heads; ++task) attend(args, task / args.heads, task % args.heads);
}

}  // namespace ckpt::kernels
