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

/// The `rope_scaling` that Transformers 4 needs for one RoPE's keys.
Json scaling_of(Json rope, const Json& positions) {
  const Json kind = value_or(rope, "type", value_or(rope, "rope_type", "default"));
  if (kind == "default") return nullptr;
  rope.erase("rope_theta");
  rope.erase("partial_rotary_factor");
  if (rope.contains("long_factor")) {
    // It takes no keys but the type and the two lists. A `factor` or an `attention_factor` has to stay all the same.
    rope.erase("rope_type");
    rope.erase("original_max_position_embeddings");
    rope["type"] = "longrope";
    return rope;
  }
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
    rope["original_max_position_embeddings"] = value_or(rope, "original_max_position_embeddings", positions);
  }
  return rope;
}

/// Transformers 4 ignores `rope_parameters` without a word, while 5 also reads `rope_theta` and `rope_scaling`.
void spell_rope(Json& config, int default_positions) {
  const Json rope = value_or(config, "rope_scaling", value_or(config, "rope_parameters", Json::object()));
  config.erase("rope_parameters");
  config["rope_theta"] = value_or(rope, "rope_theta", value_or(config, "rope_theta", 10000.0));
  if (config["model_type"] == "phi3" && rope.contains("partial_rotary_factor")) {
    config["partial_rotary_factor"] = rope["partial_rotary_factor"];
  }
  config["rope_scaling"] = scaling_of(rope, value_or(config, "max_position_embeddings", default_positions));
}

/// The same for Gemma 3's two. The older keys cannot scale that of the sliding layers, so such a config stays as it is.
void spell_rope_by_layer_type(Json& config) {
  const Json both = value_or(config, "rope_parameters", Json::object());
  const Json full = value_or(both, "full_attention", Json::object());
  const Json sliding = value_or(both, "sliding_attention", Json::object());
  const Json positions = value_or(config, "max_position_embeddings", 131072);
  if (both.empty() || !scaling_of(sliding, positions).is_null()) return;
  config.erase("rope_parameters");
  config["rope_theta"] = value_or(full, "rope_theta", value_or(config, "rope_theta", 1e6));
  config["rope_local_base_freq"] = value_or(sliding, "rope_theta", value_or(config, "rope_local_base_freq", 1e4));
  config["rope_scaling"] = value_or(config, "rope_scaling", scaling_of(full, positions));
}

void spell_model(Json& config, StoredType type) {
  for (const char* key : kStaleKeys) config.erase(key);
  config["dtype"] = dtype_name(type);
  for (const char* part : {"encoder", "decoder", "text_config", "vision_config", "audio_config"}) {
    if (value_or(config, part, nullptr).is_object()) spell_model(config[part], type);
  }
  const Json family = value_or(config, "model_type", "");
  if (family == "llama") spell_rope(config, 2048);
  if (family == "phi3") spell_rope(config, 4096);
  if (family == "gemma2" || family == "t5_gemma_module") spell_rope(config, 8192);
  if (family == "mistral" || family == "ministral") spell_rope(config, 131072);
  if (family == "gemma3_text") spell_rope_by_layer_type(config);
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
  return config.dump(2) + '\n';
}

}  // namespace ckpt
