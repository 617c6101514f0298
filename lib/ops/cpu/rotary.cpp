#include "ops/kernels/rotary.h"

#include <algorithm>

#include "ops/cpu/vectorized.h"

namespace ckpt::kernels {
namespace {

CKPT_VECTORIZED void rotate_token(const BasicRotation<float>& args, int64_t token) {
  const int pairs = args.turned / 2;
  const float* cosines = args.cos_sin + token * args.turned;
  const float* sines = cosines + pairs;
  const float direction = args.backwards ? -1 : 1;
  float* row = args.out + token * args.width;
  std::copy_n(args.input + token * args.width, args.width, row);
  for (float* head = row; head < row + args.rotated_width; head += args.head_size) {
#pragma omp simd
    for (int pair = 0; pair < pairs; ++pair) {
      const float first = head[pair];
      const float second = head[pairs + pair];
      const float sine = direction * sines[pair];
      head[pair] = first * cosines[pair] - second * sine;
      head[pairs + pair] = second * cosines[pair] + first * sine;
    }
  }
}

}  // namespace

void run(const BasicRotation<float>& args) {
#pragma omp parallel for if (is_worth_threads(args.tokens * args.width))
  for (int64_t token = 0; token < args.tokens; ++token) rotate_token(args, token);
}

}  // namespace ckpt::kernels
