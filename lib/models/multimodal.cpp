#include "models/multimodal.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace ckpt {
namespace {

constexpr const char* kTextConfig = "text_config";
constexpr const char* kTiedKey = "tie_word_embeddings";
constexpr const char* kTextPrefix = "model.language_model.";
constexpr const char* kPositionIds = ".position_ids";  ///< A buffer of integers that older towers stored.

struct Wrapper {
  std::string_view type;
  const char* text_type;  ///< If the text config names none.
  const char* class_name;
  bool has_older_names;     ///< Its files hold a whole causal model under `language_model`.
  bool loads_as_causal_lm;  ///< AutoModelForCausalLM gives this class.
};

constexpr auto kWrappers = std::to_array<Wrapper>({
    {"gemma3", "gemma3_text", "Gemma3ForConditionalGeneration", true, true},
    {"gemma4", "gemma4_text", "Gemma4ForConditionalGeneration", false, true},
    {"gemma4_unified", "gemma4_unified_text", "Gemma4UnifiedForConditionalGeneration", false, true},
    {"mistral3", "mistral", "Mistral3ForConditionalGeneration", true, false},
    {"qwen3_5", "qwen3_5_text", "Qwen3_5ForConditionalGeneration", false, false},
});

const Wrapper* wrapper_of(const ModelConfig& config) {
  const auto* found = std::ranges::find(kWrappers, config.text("model_type", ""), &Wrapper::type);
  return found == kWrappers.end() ? nullptr : found;
}

bool is_of_text_model(const std::string& name) {
  return name.starts_with(kTextPrefix) || name.starts_with("language_model.") || name.starts_with(kHeadModule);
}

}  // namespace

bool is_multimodal(const ModelConfig& config) {
  return wrapper_of(config) != nullptr;
}

Model describe_text_model(ModelRequest& request, Model (*describe)(ModelRequest&)) {
  const Wrapper& wrapper = *wrapper_of(request.config);
  if (!request.config.has(kTextConfig)) request.config.refuse(kTextConfig, "it must describe the text model");
  ModelConfig text = request.config.section(kTextConfig);
  if (!text.has("model_type")) text.set_text("model_type", wrapper.text_type);
  if (request.config.has(kTiedKey)) text.set_flag(kTiedKey, request.config.flag(kTiedKey, false));
  // Where no key says so, the files show whether Mistral's head is tied: published ones have their own.
  if (wrapper.type == "mistral3" && !text.has(kTiedKey) && request.files != nullptr) text.set_flag(kTiedKey, true);
  if (wrapper.type == "gemma3" && text.has("final_logit_softcapping")) {
    text.refuse("final_logit_softcapping", "Transformers' multimodal Gemma 3 would not apply it; set it to null");
  }
  request.text_prefix = kTextPrefix;
  if (wrapper.has_older_names) {
    request.renamings = {{kTextPrefix, {"language_model.model.", kTextPrefix}},
                         {"lm_head.", {"language_model.lm_head.", "lm_head."}}};
  }

  ModelConfig whole = std::exchange(request.config, std::move(text));
  Model model = describe(request);
  whole.set_flag(kTiedKey, request.config.flag(kTiedKey, false));
  whole.set_section(kTextConfig, request.config);
  whole.set_class(wrapper.class_name);
  request.config = std::move(whole);
  if (!wrapper.loads_as_causal_lm) model.loading.class_name = wrapper.class_name;
  model.leftovers.push_back(concat('*', kPositionIds));
  model.carries = [within_text = std::move(model.carries)](const std::string& name) {
    if (name.ends_with(kPositionIds)) return false;
    return !is_of_text_model(name) || (within_text && within_text(name));
  };
  return model;
}

}  // namespace ckpt
