#pragma once

#include <optional>
#include <vector>

#include "models/model_config.h"

namespace ckpt {

struct RotaryFrequencies {
  /// For each pair of a head's elements that turns, its turn from one position to the next. With a `short_context`,
  /// a second set follows, for the rows that are longer than that.
  std::vector<float> radians;
  double amplitude = 1;
  std::optional<int64_t> short_context = std::nullopt;
};

/// The section of the config that has the RoPE's keys: `rope_parameters`, or the older `rope_scaling`.
ModelConfig rope_section(const ModelConfig& config);

/// For a family with one RoPE. Only with a `default_share` may it be partial, and turn just a share of each head.
RotaryFrequencies rotary_frequencies(const ModelConfig& config, int64_t head_size, int64_t position_limit,
                                     std::optional<double> default_share = std::nullopt);

/// For Gemma 3 and later, whose layers with full attention have one RoPE, and those with a window another.
RotaryFrequencies rotary_frequencies_by_layer_type(const ModelConfig& config, bool is_full, int64_t head_size,
                                                   int64_t position_limit);

}  // namespace ckpt
