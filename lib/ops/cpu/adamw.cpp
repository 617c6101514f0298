#include "ops/kernels/adamw.h"

#include <algorithm>

#include "ops/cpu/vectorized.h"

namespace ckpt::kernels {
namespace {

template <typename Gradient>
CKPT_HOST_DEVICE float sum_squares(const Gradient* chunk) {
  float sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(32)
  for (int index = 0; index < kChunkElements; ++index) sum += widen(chunk[index]) * widen(chunk[index]);
  return sum;
}

CKPT_VECTORIZED float chunk_squares(const FlatGradient& gradient, int64_t first) {
  return gradient.bf16 != nullptr ? sum_squares(gradient.bf16 + first) : sum_squares(gradient.fp32 + first);
}

template <bool kSplit, typename Gradient>
CKPT_HOST_DEVICE void update(const AdamWUpdate args, const Gradient* gradient, float clip, int64_t first) {
  const auto decaying = static_cast<int>(std::clamp<int64_t>(args.decaying_elements - first, 0, kChunkElements));
  const AdamWRule rule = args.rule;
#pragma omp simd
  for (int offset = 0; offset < kChunkElements; ++offset) {
    const int64_t index = first + offset;
    float weight = 0;
    if constexpr (kSplit) {
      weight = SplitMaster{args.values[index], args.remainders[index]}.master();
    } else {
      weight = args.weights[index];
    }
    weight = rule.apply(weight, clip * widen(gradient[index]), args.first_moments[index], args.second_moments[index],
                        offset < decaying);
    if constexpr (kSplit) {
      args.values[index] = SplitMaster::of(weight).value;
      args.remainders[index] = SplitMaster::of(weight).remainder;
    } else {
      args.weights[index] = weight;
    }
  }
}

CKPT_VECTORIZED void update_chunk(const AdamWUpdate& args, float clip, int64_t first) {
  if (args.weights != nullptr) {
    update<false>(args, args.gradient.fp32, clip, first);
  } else if (args.gradient.bf16 != nullptr) {
    update<true>(args, args.gradient.bf16, clip, first);
  } else {
    update<true>(args, args.gradient.fp32, clip, first);
  }
}

}  // namespace

void run(const ChunkSquares& args) {
#pragma omp parallel for
  for (int64_t chunk = 0; chunk < args.gradient.chunks; ++chunk) {
    args.sums[chunk] = chunk_squares(args.gradient, chunk * kChunkElements);
  }
}

void run(const AdamWUpdate& args) {
  if (!std::isfinite(*args.norm)) return;
  const float clip = args.rule.clip_factor(*args.norm);
#pragma omp parallel for
  for (int64_t chunk = 0; chunk < args.gradient.chunks; ++chunk) update_chunk(args, clip, chunk * kChunkElements);
}

}  // namespace ckpt::kernels
