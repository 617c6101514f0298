#pragma once

#include <cmath>

#include "base/random.h"
#include "ops/kernels/flat_buffers.h"

namespace ckpt::kernels {

/// Rounds up with the probability that makes the result right on average. To nearest, a second moment that moves by
/// a thousandth a step would never move at all.
CKPT_HOST_DEVICE Bf16 round_stochastically(float value, uint32_t random_half) {
  return {static_cast<uint16_t>((bits_of(value) + (random_half & 0xffff)) >> 16)};
}

/// The constants of one step, worked out in double precision on the host.
struct AdamWRule {
  float decay_factor;      ///< 1 - learning rate * weight decay
  float first_rate;        ///< 1 - beta1
  float second_beta;       ///< beta2
  float second_rate;       ///< 1 - beta2
  float step_size;         ///< learning rate / (1 - beta1 ^ step)
  float second_unbiasing;  ///< 1 / sqrt(1 - beta2 ^ step)
  float epsilon;
  float max_norm;  ///< 0 for no clipping.

  CKPT_HOST_DEVICE float clip_factor(float norm) const { return kernels::clip_factor(norm, max_norm); }

  /// Updates the moments and returns the new weight.
  CKPT_HOST_DEVICE float apply(float weight, float gradient, float& first, float& second, bool decays) const {
    first += first_rate * (gradient - first);
    second = second_beta * second + second_rate * gradient * gradient;
    return weight * (decays ? decay_factor : 1.0F) - step_size * first / (sqrtf(second) * second_unbiasing + epsilon);
  }
};

/// One of the two pointers is set.
struct FlatMoments {
  Bf16* bf16;
  float* fp32;
};

/// Clips and updates in one pass. Changes nothing if the norm is not finite.
struct AdamWUpdate {
  AdamWRule rule;
  FlatGradient gradient;
  const float* norm;  ///< Of the whole model's gradient, on the device.
  float* weights;     ///< fp32 training; or null, with the next two set.
  Bf16* values;
  int16_t* remainders;
  FlatMoments first_moments;
  FlatMoments second_moments;
  int64_t decaying_elements;  ///< Weight decay applies to the elements before this one.
  /// For bf16 moments. Element i of a block takes word i % 4 of call i / 4, wherever the block is cut into shards.
  RandomKey rounding;
  int64_t first_element;
};

void run(const AdamWUpdate& args);
void launch(const AdamWUpdate& args, GpuStream stream);

}  // namespace ckpt::kernels
