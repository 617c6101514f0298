#pragma once

#include <vector>

#include "models/model_config.h"

namespace ckpt {

struct RotaryFrequencies {
  std::vector<float> radians;  ///< For each pair of a head's elements, its turn from one position to the next.
  double amplitude = 1;
};

/// From `rope_parameters`, or the older `rope_theta` and `rope_scaling`.
RotaryFrequencies rotary_frequencies(const ModelConfig& config, int64_t head_size, int64_t position_limit);

}  // namespace ckpt
