#include "models/rotary_frequencies.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "base/text.h"

namespace ckpt {
namespace {

constexpr double kFullTurn = 2 * std::numbers::pi;
constexpr const char* kShareKey = "partial_rotary_factor";
constexpr const char* kContextKey = "original_max_position_embeddings";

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

double yarn_amplitude(const ModelConfig& rope, double factor) {
  const auto growth = [&](double weight) { return 1 + weight * std::log(factor) / 10; };
  const double above = rope.number("mscale", 0);
  const double below = rope.number("mscale_all_dim", 0);
  return rope.number("attention_factor", above > 0 && below > 0 ? growth(above) / growth(below) : growth(1));
}

/// One RoPE's keys, with what the rest of the config says of it.
struct Rope {
  const ModelConfig& keys;
  double base;
  int64_t size;     ///< The elements of a head that pairs are counted in.
  int64_t context;  ///< The one that the model was first trained with.
  int64_t position_limit;

  const char* kind_key() const { return keys.has("type") ? "type" : "rope_type"; }
  std::string kind() const { return keys.text(kind_key(), "default"); }

  /// In fp32, as Transformers does it: the last bit shows at distant positions.
  float period(int64_t pair) const {
    return std::pow(static_cast<float>(base), static_cast<float>(2 * pair) / static_cast<float>(size));
  }

  /// Each pair has a factor of its own: one for rows within the original context, and one for longer rows.
  RotaryFrequencies long_rope() const {
    const auto original = static_cast<double>(context);
    const double factor = keys.number("factor", static_cast<double>(position_limit) / original);
    const double amplitude = factor > 1 ? std::sqrt(1 + std::log(factor) / std::log(original)) : 1;
    RotaryFrequencies result{{}, keys.number("attention_factor", amplitude), context};
    for (const char* key : {"short_factor", "long_factor"}) {
      const std::vector<double> factors = keys.positive_numbers(key);
      if (std::ssize(factors) != size / 2) keys.refuse(key, concat("it must have ", size / 2, " numbers"));
      for (int64_t pair = 0; pair < size / 2; ++pair) {
        result.radians.push_back(1 / (static_cast<float>(factors[pair]) * period(pair)));
      }
    }
    return result;
  }

  RotaryFrequencies frequencies() const {
    const std::string type = kind();
    const double factor = keys.number("factor", 1);
    if (factor < 1) keys.refuse("factor", "it must be at least 1");
    RotaryFrequencies result;
    Slowing slowing = [&](int64_t /*pair*/, double /*radians*/) {
      return type == "linear" || type == "proportional" ? 1.0 : 0.0;
    };
    if (type == "llama3") {
      slowing = llama3_slowing(keys, static_cast<double>(context));
    } else if (type == "yarn") {
      slowing = yarn_slowing(keys, static_cast<double>(context), base, static_cast<double>(size));
      result.amplitude = yarn_amplitude(keys, factor);
    } else if (type != "default" && type != "linear" && type != "proportional" && type != "dynamic") {
      // Dynamic scaling changes nothing within the position limit, and no row is longer.
      keys.refuse(kind_key(),
                  "that is not supported; use a model with one of: default, linear, dynamic, llama3, yarn, "
                  "proportional, and for Phi-3 longrope");
    }
    // Under proportional RoPE the pairs span the whole head, and the slower ones stand still.
    const double turning =
        type == "proportional" ? keys.number(kShareKey, 1) * static_cast<double>(size) / 2 : INFINITY;
    for (int64_t pair = 0; pair < size / 2; ++pair) {
      const double radians = static_cast<double>(pair + 1) <= turning ? 1 / period(pair) : 0;
      result.radians.push_back(
          static_cast<float>(std::lerp(radians, radians / factor, std::clamp(slowing(pair, radians), 0.0, 1.0))));
    }
    return result;
  }
};

RotaryFrequencies of_whole_heads(const ModelConfig& keys, double default_base, int64_t head_size,
                                 int64_t position_limit) {
  const Rope rope{keys, keys.number("rope_theta", default_base), head_size, keys.size(kContextKey, position_limit),
                  position_limit};
  if (rope.kind() != "proportional" && keys.number(kShareKey, 1) != 1) {
    keys.refuse(kShareKey, "this family turns whole heads; use a model with 1");
  }
  return rope.frequencies();
}

/// `keys` is the config's rope_section.
Rope partial_rope(const ModelConfig& config, const ModelConfig& keys, int64_t head_size, int64_t position_limit,
                  double default_share) {
  const ModelConfig& with_share = keys.has(kShareKey) ? keys : config;
  const double share = with_share.number(kShareKey, default_share);
  const auto size = static_cast<int64_t>(static_cast<double>(head_size) * std::min(share, 1.0));
  if (share > 1 || size == 0 || size % 2 != 0) {
    with_share.refuse(kShareKey, concat("it must pick an even number of a head's ", head_size, " elements"));
  }
  const Rope rope{keys, keys.number("rope_theta", config.number("rope_theta", 10000)), size,
                  keys.size(kContextKey, position_limit), position_limit};
  if (rope.kind() == "proportional") keys.refuse(rope.kind_key(), "this family's RoPE is partial in another way");
  return rope;
}

}  // namespace

ModelConfig rope_section(const ModelConfig& config) {
  return config.section(config.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
}

RotaryFrequencies rotary_frequencies(const ModelConfig& config, int64_t head_size, int64_t position_limit) {
  return of_whole_heads(rope_section(config), config.number("rope_theta", 10000), head_size, position_limit);
}

RotaryFrequencies partial_rotary_frequencies(const ModelConfig& config, int64_t head_size, int64_t position_limit,
                                             double default_share) {
  return partial_rope(config, rope_section(config), head_size, position_limit, default_share).frequencies();
}

RotaryFrequencies phi3_rotary_frequencies(const ModelConfig& config, int64_t head_size, int64_t position_limit) {
  const ModelConfig keys = rope_section(config);
  Rope rope = partial_rope(config, keys, head_size, position_limit, 1);
  // Phi-3 has had three names for it, and keeps the original context outside the section.
  const std::string kind = rope.kind();
  if (kind != "longrope" && kind != "su" && kind != "yarn") return rope.frequencies();
  rope.context = config.size(kContextKey, 4096);
  return rope.long_rope();
}

RotaryFrequencies rotary_frequencies_by_layer_type(const ModelConfig& config, bool is_full, int64_t head_size,
                                                   int64_t position_limit) {
  const ModelConfig by_type = config.section("rope_parameters");
  for (const std::string& key : by_type.keys()) {
    if (key != "full_attention" && key != "sliding_attention") {
      by_type.refuse(key.c_str(), "it belongs under full_attention or sliding_attention");
    }
  }
  const ModelConfig of_type = by_type.section(is_full ? "full_attention" : "sliding_attention");
  const double base = is_full ? config.number("rope_theta", 1e6) : config.number("rope_local_base_freq", 1e4);
  if (!is_full || !config.has("rope_scaling")) return of_whole_heads(of_type, base, head_size, position_limit);
  return of_whole_heads(config.section("rope_scaling"), of_type.number("rope_theta", base), head_size, position_limit);
}

}  // namespace ckpt
