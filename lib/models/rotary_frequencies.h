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

/// For a family with one RoPE, which turns whole heads.
RotaryFrequencies rotary_frequencies(const ModelConfig& config, int64_t head_size, int64_t position_limit);

/// For one whose RoPE turns only the `partial_rotary_factor` of each head.
RotaryFrequencies partial_rotary_frequencies(const ModelConfig& config, int64_t head_size, int64_t position_limit,
                                             double default_share);

/// That may be partial too, and may be LongRoPE.
RotaryFrequencies phi3_rotary_frequencies(const ModelConfig& config, int64_t head_size, int64_t position_limit);

/// For Gemma 3 and later, whose layers with full attention have one RoPE, and those with a window another.
RotaryFrequencies rotary_frequencies_by_layer_type(const ModelConfig& config, bool is_full, int64_t head_size,
                                                   int64_t position_limit);

}  // namespace ckpt
