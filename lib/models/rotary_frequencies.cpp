#include "models/rotary_frequencies.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

namespace ckpt {
namespace {

constexpr double kFullTurn = 2 * std::numbers::pi;

/// Every kind of scaling slows some pairs by its factor. This gives the share, from 0 to 1, that a pair gets of it.
using Slowing = std::function<double(int64_t pair, double radians)>;

/// By how often a pair turns within the original context.
Slowing llama3_slowing(const ModelConfig& rope, double context) {
  const double fully_below = rope.number("low_freq_factor", 1);
  const double not_above = rope.number("high_freq_factor", 4);
  if (not_above <= fully_below) rope.refuse("high_freq_factor", "it must be above low_freq_factor");
  return [=](int64_t /*pair*/, double radians) {
    return (not_above - context * radians / kFullTurn) / (not_above - fully_below);
  };
}

/// By the pair's number, between those that turn `beta_fast` and `beta_slow` times within the original context.
Slowing yarn_slowing(const ModelConfig& rope, double context, double base, double head_size) {
  const auto pair_turning = [&](double times) {
    return head_size / 2 * std::log(context / (times * kFullTurn)) / std::log(base);
  };
  double first = pair_turning(rope.number("beta_fast", 32));
  double last = pair_turning(rope.number("beta_slow", 1));
  if (rope.flag("truncate", true)) std::tie(first, last) = std::pair(std::floor(first), std::ceil(last));
  first = std::max(first, 0.0);
  const double span = std::max(std::min(last, head_size - 1) - first, 1e-3);
  return [=](int64_t pair, double /*radians*/) { return (static_cast<double>(pair) - first) / span; };
}

}  // namespace

RotaryFrequencies rotary_frequencies(const ModelConfig& config, int64_t head_size, int64_t position_limit) {
  const ModelConfig rope = config.section(config.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
  if (rope.number("partial_rotary_factor", 1) != 1) rope.refuse("partial_rotary_factor", "only 1 is supported");
  if (rope.has("mscale")) rope.refuse("mscale", "that is not supported; give attention_factor instead");
  const double base = rope.number("rope_theta", config.number("rope_theta", 10000));
  const double factor = rope.number("factor", 1);
  if (factor < 1) rope.refuse("factor", "it must be at least 1");
  const auto context = static_cast<double>(rope.size("original_max_position_embeddings", position_limit));
  const char* kind_key = rope.has("type") ? "type" : "rope_type";
  const std::string kind = rope.text(kind_key, "default");

  RotaryFrequencies result;
  Slowing slowing = [&](int64_t /*pair*/, double /*radians*/) { return kind == "linear" ? 1.0 : 0.0; };
  if (kind == "llama3") {
    slowing = llama3_slowing(rope, context);
  } else if (kind == "yarn") {
    slowing = yarn_slowing(rope, context, base, static_cast<double>(head_size));
    result.amplitude = rope.number("attention_factor", 1 + std::log(factor) / 10);
  } else if (kind != "default" && kind != "linear" && kind != "dynamic") {
    // Dynamic scaling changes nothing within the position limit, and no row is longer.
    rope.refuse(kind_key, "that is not supported; use a model with one of: default, linear, dynamic, llama3, yarn");
  }
  for (int64_t pair = 0; pair < head_size / 2; ++pair) {
    // In fp32, as Transformers does it: the last bit shows at distant positions.
    const double radians =
        1 / std::pow(static_cast<float>(base), static_cast<float>(2 * pair) / static_cast<float>(head_size));
    result.radians.push_back(
        static_cast<float>(std::lerp(radians, radians / factor, std::clamp(slowing(pair, radians), 0.0, 1.0))));
  }
  return result;
}

}  // namespace ckpt
