#include "ops/kernels/adamw.h"

#include <algorithm>
#include <array>
#include <bit>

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

template <typename Gradient>
CKPT_HOST_DEVICE void add_parts(const GradientSum& args, const Gradient* parts, float* sums) {
  for (int part = 0; part < args.count; ++part) {
    const Gradient* values = parts + part * args.stride;
    if (args.first && part == 0) {
      for (int index = 0; index < kChunkElements; ++index) sums[index] = widen(values[index]);
    } else {
      for (int index = 0; index < kChunkElements; ++index) sums[index] += widen(values[index]);
    }
  }
}

CKPT_VECTORIZED void sum_chunk(const GradientSum& args, int64_t first) {
  if (args.parts.bf16 != nullptr) {
    add_parts(args, args.parts.bf16 + first, args.sums + first);
  } else {
    add_parts(args, args.parts.fp32 + first, args.sums + first);
  }
}

/// The moments are the chunk's own; all else is indexed from the start of the buffers.
template <bool kSplit, typename Gradient>
CKPT_HOST_DEVICE void update(const AdamWUpdate args, const Gradient* gradient, float clip, int64_t first,
                             float* first_moments, float* second_moments) {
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
    weight = rule.apply(weight, clip * widen(gradient[index]), first_moments[offset], second_moments[offset],
                        offset < decaying);
    if constexpr (kSplit) {
      args.values[index] = SplitMaster::of(weight).value;
      args.remainders[index] = SplitMaster::of(weight).remainder;
    } else {
      args.weights[index] = weight;
    }
  }
}

CKPT_VECTORIZED void update_chunk(const AdamWUpdate& args, float clip, int64_t first, float* first_moments,
                                  float* second_moments) {
  if (args.weights != nullptr) {
    update<false>(args, args.gradient.fp32, clip, first, first_moments, second_moments);
  } else if (args.gradient.bf16 != nullptr) {
    update<true>(args, args.gradient.bf16, clip, first, first_moments, second_moments);
  } else {
    update<true>(args, args.gradient.fp32, clip, first, first_moments, second_moments);
  }
}

CKPT_VECTORIZED void update_chunk_with_bf16_moments(const AdamWUpdate& args, float clip, int64_t first) {
  Bf16* stored_first = args.first_moments.bf16 + first;
  Bf16* stored_second = args.second_moments.bf16 + first;
  std::array<float, kChunkElements> first_moments{};
  std::array<float, kChunkElements> second_moments{};
  for (int index = 0; index < kChunkElements; ++index) {
    first_moments[index] = widen(stored_first[index]);
    second_moments[index] = widen(stored_second[index]);
  }
  update_chunk(args, clip, first, first_moments.data(), second_moments.data());
  for (int quad = 0; quad < kChunkElements; quad += 4) {
    const auto words =
        std::bit_cast<std::array<uint32_t, 4>>(args.rounding.bits((args.first_element + first + quad) / 4));
    for (int index = 0; index < 4; ++index) {
      stored_first[quad + index] = round_stochastically(first_moments[quad + index], words[index]);
      stored_second[quad + index] = round_stochastically(second_moments[quad + index], words[index] >> 16);
    }
  }
}

}  // namespace

void run(const ChunkSquares& args) {
#pragma omp parallel for
  for (int64_t chunk = 0; chunk < args.gradient.chunks; ++chunk) {
    args.sums[chunk] = chunk_squares(args.gradient, chunk * kChunkElements);
  }
}

void run(const GradientSum& args) {
#pragma omp parallel for
  for (int64_t chunk = 0; chunk < args.parts.chunks; ++chunk) sum_chunk(args, chunk * kChunkElements);
}

void run(const AdamWUpdate& args) {
  if (!std::isfinite(*args.norm)) return;
  const float clip = args.rule.clip_factor(*args.norm);
#pragma omp parallel for
  for (int64_t first = 0; first < args.gradient.chunks * kChunkElements; first += kChunkElements) {
    if (args.first_moments.bf16 != nullptr) {
      update_chunk_with_bf16_moments(args, clip, first);
    } else {
      update_chunk(args, clip, first, args.first_moments.fp32 + first, args.second_moments.fp32 + first);
    }
  }
}

}  // namespace ckpt::kernels
