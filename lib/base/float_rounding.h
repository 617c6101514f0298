#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace ckpt {

/// Drops the low bits, with ties going to the even result. A carry out of the mantissa raises the exponent.
inline uint32_t round_off(uint32_t bits, int dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + ((bits >> dropped) & 1)) >> dropped;
}

/// The bits of the nearest bf16. NaN stays NaN.
inline uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? (bits >> 16) | 0x40 : round_off(bits, 16);
}

}  // namespace ckpt
