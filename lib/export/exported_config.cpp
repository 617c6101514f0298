#include "export/exported_config.h"

#include <array>
#include <nlohmann/json.hpp>

#include "base/json_file.h"

namespace ckpt {
namespace {

/// They describe where the base was loaded from, or name code that an export does not hold. `torch_dtype` is the older
/// name of `dtype`, and would contradict it.
constexpr std::array kStaleKeys{"_name_or_path", "name_or_path", "_commit_hash", "auto_map", "torch_dtype"};

const char* dtype_name(StoredType type) {
  if (type == StoredType::kFp32) return "float32";
  return type == StoredType::kBf16 ? "bfloat16" : "float16";
}

/// A null counts as no value, as it does when a model is built.
Json value_or(const Json& object, const char* key, const Json& fallback) {
  return object.contains(key) && !object[key].is_null() ? object[key] : fallback;
}

/// Transformers 4 ignores `rope_parameters` without a word, while 5 also reads `rope_theta` and `rope_scaling`.
void spell_rope(Json& config, int default_positions) {
  Json rope = value_or(config, "rope_scaling", value_or(config, "rope_parameters", Json::object()));
  config.erase("rope_parameters");
  config["rope_theta"] = value_or(rope, "rope_theta", value_or(config, "rope_theta", 10000.0));
  const Json kind = value_or(rope, "type", value_or(rope, "rope_type", "default"));
  if (kind == "default") {
    config["rope_scaling"] = nullptr;
    return;
  }
  rope.erase("rope_theta");
  rope.erase("partial_rotary_factor");
  rope["rope_type"] = kind;
  // Transformers 4 has no defaults for these, and complains of a factor that is written as a whole number.
  const auto set_factor = [&](const char* key, double fallback) {
    rope[key] = value_or(rope, key, fallback).get<double>();
  };
  set_factor("factor", 1);
  if (kind == "llama3") {
    set_factor("low_freq_factor", 1);
    set_factor("high_freq_factor", 4);
  }
  if (kind == "llama3" || kind == "yarn") {
    const Json positions = value_or(config, "max_position_embeddings", default_positions);
    rope["original_max_position_embeddings"] = value_or(rope, "original_max_position_embeddings", positions);
  }
  config["rope_scaling"] = rope;
}

void spell_model(Json& config, StoredType type) {
  for (const char* key : kStaleKeys) config.erase(key);
  config["dtype"] = dtype_name(type);
  const Json family = value_or(config, "model_type", "");
  if (family == "llama") spell_rope(config, 2048);
  if (family == "qwen2" || family == "qwen3") {
    spell_rope(config, 32768);
    // Without this key, training gave every head its own keys and values, but Transformers assumes 32.
    config["num_key_value_heads"] =
        value_or(config, "num_key_value_heads", value_or(config, "num_attention_heads", 32));
  }
  // llama.cpp reads the context length under this name, which Transformers no longer writes.
  if (family == "gpt2" && config.contains("n_positions")) config["n_ctx"] = Json(config["n_positions"]);
}

}  // namespace

std::string exported_config(const std::string& config_json, StoredType type) {
  Json config = Json::parse(config_json);
  spell_model(config, type);
  if (value_or(config, "model_type", "") == "encoder-decoder") {
    spell_model(config["encoder"], type);
    spell_model(config["decoder"], type);
  }
  return config.dump(2) + '\n';
}

}  // namespace ckpt
