#pragma once

#include <cmath>

#include "ops/kernels/types.h"

// Functions of one number, good to six digits, in a form that the compiler can vectorise. NaN stays NaN.

namespace ckpt::kernels {

/// Exponentials end here, which keeps gradients clear of denormal numbers and their slow products.
inline constexpr float kLowestExponent = -60;

/// exp(x) = power + excess, where power is the nearest power of 2.
struct SplitExponential {
  float power, excess;

  /// For x <= 88. Below kLowestExponent the result means nothing.
  CKPT_HOST_DEVICE static SplitExponential of(float x) {
    constexpr float kRounder = 12582912.0F;  // 1.5 * 2^23: adding it rounds to the nearest integer.
    const float n = x * 1.44269504F + kRounder - kRounder;
    const float rest = x - n * 0.693359375F + n * 2.12194440e-4F;  // ln 2 in two parts, the first exact.
    // A least-squares fit of (exp(rest) - 1) / rest for |rest| <= ln 2 / 2, in pairs of terms that need not wait for
    // each other.
    const float square = rest * rest;
    const float high_terms = 0.1666654F + rest * 0.04166635F + square * (0.008366828F + rest * 0.0013941216F);
    const float series = 1 + rest * 0.5F + square * high_terms;
    // The bits of 2^n come from a conversion, since AVX without AVX2 shifts only half a vector at a time.
    constexpr float kExponentUnit = 1 << 23;
    const float bits = n * kExponentUnit + 127 * kExponentUnit;
    const float power = float_from_bits(static_cast<int32_t>(bits > 0 ? bits : 0));
    return {power, rest * power * series};
  }
};

CKPT_HOST_DEVICE float at_least_lowest_exponent(float x) {
  return x < kLowestExponent ? kLowestExponent : x;
}

/// exp(x) for x <= 0. It levels off at kLowestExponent.
CKPT_HOST_DEVICE float exp_of_negative(float x) {
  const SplitExponential split = SplitExponential::of(at_least_lowest_exponent(x));
  return split.power + split.excess;
}

/// The same, but exactly 0 where that levels off, and so for the minus infinity that hides a score.
CKPT_HOST_DEVICE float exp_or_zero(float x) {
  const SplitExponential split = SplitExponential::of(x);
  return x < kLowestExponent ? 0.0F : split.power + split.excess;
}

/// It goes by exp(-2 |x|) - 1, with the 1 taken from the power, so that small results keep their digits.
CKPT_HOST_DEVICE float vectorizable_tanh(float x) {
  const SplitExponential split = SplitExponential::of(at_least_lowest_exponent(-2 * std::fabs(x)));
  const float less_one = (split.power - 1) + split.excess;
  return std::copysign(less_one / (2 + less_one), x);
}

}  // namespace ckpt::kernels
