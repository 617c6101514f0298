#pragma once

#include <cmath>

#include "ops/kernels/types.h"

// Rounding a matrix to fp8 takes two kernels: one finds its largest magnitude, and one scales and rounds.

namespace ckpt::kernels {

/// Named for their bits of exponent and of mantissa.
enum class Fp8Format : uint8_t { kE4m3, kE5m2 };

/// The sides of an fp8 product are multiples of this.
inline constexpr int kFp8Unit = 16;

/// A matrix of zeros gets this scale.
inline constexpr float kLargestFp8Scale = 0x1p60F;

inline constexpr uint32_t kExponentBits = 0x7f800000;

CKPT_HOST_DEVICE float largest_value(Fp8Format format) {
  return format == Fp8Format::kE4m3 ? 448.0F : 57344.0F;
}

/// The largest power of two that keeps that magnitude in range. Scaling by it is exact, so an element's rounding
/// does not depend on the others unless it underflows. Infinity gives 0, and so NaN in the product.
CKPT_HOST_DEVICE float fp8_scale(float largest_magnitude, Fp8Format format) {
  return float_from_bits(bits_of(fminf(largest_value(format) / largest_magnitude, kLargestFp8Scale)) & kExponentBits);
}

inline constexpr int kMagnitudeParts = 256;

struct LargestMagnitudes {
  const Bf16* input;
  float* parts;  ///< [kMagnitudeParts], of which the largest counts.
  int64_t elements;
};

struct RoundToFp8 {
  Fp8Format format;
  const Bf16* input;    ///< [rows, columns]
  const float* parts;   ///< From LargestMagnitudes.
  uint8_t* plain;       ///< Optional [rows, columns]
  uint8_t* transposed;  ///< Optional [columns, rows rounded up to kFp8Unit], padded with zeros.
  float* inverse_scale;
  int rows, columns;
};

void launch(const LargestMagnitudes& args, GpuStream stream);
void launch(const RoundToFp8& args, GpuStream stream);

}  // namespace ckpt::kernels
