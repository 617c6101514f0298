#include "export/adapter_config.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTokensKey = "trainable_token_indices";
constexpr const char* kUnsupported = "that is not supported; merge it with PEFT";

/// Each of these, unless it is off or empty, changes what an adapter's matrices mean.
constexpr auto kVariantKeys = std::to_array<const char*>(
    {"use_dora", "use_rslora", "use_qalora", "use_bdlora", "rank_pattern", "alpha_pattern", "alora_invocation_tokens",
     "layer_replication", "target_parameters", "arrow_config", "kasa_config", "monteclora_config"});

/// Starts that leave the base's weights as they are. PiSSA, OLoRA, CorDA, LoftQ and others train over a changed base,
/// which PEFT computes again when it loads them.
constexpr auto kPlainStarts = std::to_array<std::string_view>({"gaussian", "eva", "orthogonal"});

void refuse_variants(const ModelConfig& config, const Json& keys) {
  if (config.text("peft_type", "") != "LORA") config.refuse("peft_type", "only LORA is supported");
  for (const char* key : kVariantKeys) {
    if (config.has(key) && keys[key] != false && !keys[key].empty()) config.refuse(key, kUnsupported);
  }
  const Json start = keys.value("init_lora_weights", Json());
  if (start.is_string() && std::ranges::count(kPlainStarts, start.get<std::string>()) == 0) {
    config.refuse("init_lora_weights",
                  "such an adapter belongs to a changed copy of its base; merge it with PEFT, or save it there as a "
                  "plain LoRA with path_initial_model_for_weight_conversion");
  }
}

/// PEFT takes one list for the input embedding, or a list for each module. The shortest has just the added tokens.
std::vector<int32_t> token_ids(const ModelConfig& config, const Json& keys) {
  if (!config.has(kTokensKey)) return {};
  const auto is_id = [](const Json& id) { return id.is_number_unsigned() && id <= INT32_MAX; };
  std::optional<std::vector<int32_t>> shortest;
  for (const Json& list : keys[kTokensKey].is_object() ? keys[kTokensKey] : Json::array({keys[kTokensKey]})) {
    if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_id)) {
      config.refuse(kTokensKey, "it must list token ids");
    }
    if (!shortest || list.size() < shortest->size()) shortest = list.get<std::vector<int32_t>>();
  }
  return shortest.value_or(std::vector<int32_t>());
}

}  // namespace

AdapterConfig read_adapter_config(const ModelConfig& config) {
  const Json keys = Json::parse(config.to_json());
  refuse_variants(config, keys);
  const Json modules = keys.value("target_modules", Json());
  if (!modules.is_array() || !std::all_of(modules.begin(), modules.end(), std::mem_fn(&Json::is_string))) {
    config.refuse("target_modules", "it must be a list of names");
  }
  AdapterConfig adapter{{}, config.text("base_model_name_or_path", ""), config.text("revision", "main"), {}};
  adapter.lora = {config.size("r", 8), config.number("lora_alpha", 8), 0, modules.get<std::vector<std::string>>()};
  adapter.token_ids = token_ids(config, keys);
  // As in Transformers, a folder of that name wins over a Hub id.
  if (std::error_code absent; fs::is_directory(adapter.base, absent)) adapter.base = fs::absolute(adapter.base);
  return adapter;
}

std::string with_absolute_base(const ModelConfig& config) {
  Json keys = Json::parse(config.to_json());
  if (const std::string base = read_adapter_config(config).base; !base.empty()) keys["base_model_name_or_path"] = base;
  return keys.dump(2) + '\n';
}

void require_same_token_rows(const ModelConfig& config, const Model& model) {
  const Json given = Json::parse(config.to_json()).value(kTokensKey, Json());
  for (const TrainedTokens& tokens : model.trained_tokens) {
    if (std::ranges::max(tokens.ids) >= model.parameters[tokens.table].tensor.shape[0]) {
      config.refuse(kTokensKey, "the model has fewer tokens; put the tokenizer that has them in the adapter's folder");
    }
    for (const auto& [module, ids] : given.items()) {
      const auto is_named = [&](const std::string& each) { return each.ends_with(module); };
      if (given.is_object() && std::ranges::any_of(tokens.modules, is_named) && ids != Json(tokens.ids)) {
        config.refuse(kTokensKey, concat("other tokens in ", module, " than elsewhere; ", kUnsupported));
      }
    }
  }
}

std::string write_adapter_config(const Model& model, const LoraSettings& lora, const std::string& base,
                                 const std::string& commit) {
  Json modules = Json::array();
  for (const Adapter& adapter : model.adapters) modules.push_back(adapter.module);
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json config{{"peft_type", "LORA"},
              {"task_type", model.inputs.encoder_decoder ? "SEQ_2_SEQ_LM" : "CAUSAL_LM"},
              {"base_model_name_or_path", or_null(base)},
              {"revision", or_null(base.empty() ? "" : commit)},
              {"r", lora.rank},
              {"lora_alpha", lora.alpha},
              {"lora_dropout", lora.dropout},
              {"target_modules", modules},
              {"fan_in_fan_out", model.adapters.front().transposed},
              {"bias", "none"},
              {"inference_mode", true}};
  if (!model.loading.class_name.empty()) {
    // AutoPeftModel then loads the base with that class.
    config["task_type"] = nullptr;
    config["auto_mapping"] = {{"base_model_class", model.loading.class_name}, {"parent_library", "transformers"}};
  }
  for (const TrainedTokens& tokens : model.trained_tokens) {
    for (const std::string& module : tokens.modules) config[kTokensKey][module] = tokens.ids;
  }
  return config.dump(2) + '\n';
}

}  // namespace ckpt
