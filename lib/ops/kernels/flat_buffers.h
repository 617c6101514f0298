#pragma once

#include <cmath>

#include "ops/kernels/types.h"

// A block's weights and gradients as every optimizer finds them. The kernels share their source files with AdamW's.

namespace ckpt::kernels {

/// Flat buffers are whole chunks, and the gradient norm is summed chunk by chunk. Its bits therefore do not depend
/// on who holds which chunk.
inline constexpr int64_t kChunkElements = 4096;

/// An fp32 master is kept as the nearest bf16 value, which the model computes with, and a signed remainder. Ties
/// round away from zero: rounding them to even would need a 17th bit of remainder.
struct SplitMaster {
  Bf16 value;
  int16_t remainder;

  CKPT_HOST_DEVICE static SplitMaster of(float master) {
    const uint32_t bits = bits_of(master);
    return {{static_cast<uint16_t>((bits + 0x8000) >> 16)}, static_cast<int16_t>(bits)};
  }

  CKPT_HOST_DEVICE float master() const {
    return float_from_bits((uint32_t{value.bits} << 16) + static_cast<uint32_t>(int32_t{remainder}));
  }
};

/// What scales gradients of that global `norm` down to `max_norm`, which is 0 for no clipping.
CKPT_HOST_DEVICE float clip_factor(float norm, float max_norm) {
  return max_norm > 0 ? fminf(1.0F, max_norm / (norm + 1e-6F)) : 1.0F;
}

/// A flat gradient: exactly one of the two pointers is set.
struct FlatGradient {
  const Bf16* bf16;
  const float* fp32;
  int64_t chunks;
};

struct ChunkSquares {
  FlatGradient gradient;
  float* sums;  ///< [chunks]
};

/// sums = (the old sums, unless `first`) + part 0 + part 1 + ..., from left to right in fp32.
struct GradientSum {
  FlatGradient parts;
  int count;
  int64_t stride;  ///< From one part to the next.
  float* sums;
  bool first;
};

void run(const ChunkSquares& args);
void run(const GradientSum& args);

void launch(const ChunkSquares& args, GpuStream stream);
void launch(const GradientSum& args, GpuStream stream);

}  // namespace ckpt::kernels
