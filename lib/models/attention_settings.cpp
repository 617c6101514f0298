#include "models/attention_settings.h"

#include "base/text.h"
#include "models/size_limits.h"

namespace ckpt {

Heads read_heads(const ModelConfig& config, const Heads& defaults, int64_t width) {
  constexpr const char* kKeyHeads = "num_key_value_heads";
  const int64_t count = config.size("num_attention_heads", defaults.count);
  const bool is_grouped = defaults.key_count > 0 && !config.is_null(kKeyHeads);
  const int64_t key_count = config.size(kKeyHeads, is_grouped ? defaults.key_count : count);
  const int64_t size = config.size("head_dim", defaults.size > 0 ? defaults.size : width / count);
  if (count % key_count != 0) config.refuse(kKeyHeads, concat("it must divide the ", count, " heads"));
  if (size == 0 || size % 2 != 0) config.refuse("head_dim", "heads must have an even size");
  require_attention_width(config, "num_attention_heads", count, size);
  return {count, key_count, size};
}

std::vector<bool> full_attention_layers(const ModelConfig& config, int64_t layers, const std::string& other,
                                        const std::function<bool(int64_t layer)>& is_full_by_default) {
  constexpr const char* kKey = "layer_types";
  const std::vector<std::string> types = config.texts(kKey);
  if (config.has(kKey) && std::ssize(types) != layers) {
    config.refuse(kKey, concat("it must have an entry for each of the ", layers, " layers"));
  }
  std::vector<bool> is_full(layers);
  for (int64_t layer = 0; layer < layers; ++layer) {
    is_full[layer] = types.empty() ? is_full_by_default(layer) : types[layer] == "full_attention";
    if (!types.empty() && !is_full[layer] && types[layer] != other) {
      config.refuse(kKey, concat("each entry must be full_attention or ", other));
    }
  }
  return is_full;
}

int64_t window_size(const ModelConfig& config, int64_t fallback) {
  return config.is_null("sliding_window") ? 0 : config.size("sliding_window", fallback);
}

kernels::Window causal_window(int64_t size, int64_t position_limit) {
  if (size == 0 || size >= position_limit) return {};
  return {.before = static_cast<int>(size - 1)};
}

double soft_cap(const ModelConfig& config, const char* key, double fallback) {
  if (config.is_null(key)) return 0;
  const double cap = config.number(key, fallback);
  if (cap == 0 && config.has(key)) config.refuse(key, "it must be above 0, or null for no cap");
  return cap;
}

}  // namespace ckpt
