#include "load/inference.h"

#include "config/load.h"

namespace ckpt {

Inference::Inference(const InferenceRequest& request)
    : settings_(load_settings({}, request.overrides)),
      source_(settings_, settings_.model.from),
      model_(source_.describe()),
      tokenizer_(source_.tokenizer()),
      search_(read_generation_settings(source_.generation_config(), model_.config_json, request.search)) {
  if (tokenizer_ == nullptr)
    throw InputError(settings_.model.from, " has no tokenizer; add --set model.tokenizer=FOLDER");
  force_target_language(*tokenizer_, model_.inputs, search_);
  if (const std::optional<PromptSettings> prompts = remembered_prompts(source_, request.overrides)) {
    remembers_prompts_ = true;
    // A prefix that --set gives is always added.
    line_rules_ = {settings_.data.source_prefix.empty() ? prompts->data.source_prefix : "", prompts->keeps_last_space};
    settings_.data = prompts->data;
    form_ = prompts->form;
  }
  if (request.system_prompt) settings_.data.system_prompt = *request.system_prompt;
  if (request.as_chat.value_or(form_ == PromptForm::kUserTurn || settings_.data.pairs_as_chat)) {
    form_ = PromptForm::kUserTurn;
  } else if (form_ == PromptForm::kUserTurn) {
    form_ = PromptForm::kSource;
  }
  settings_.data.chat_format = source_.trained_chat_format(settings_.data.chat_format);
}

GenerationSettings Inference::search_for(PromptForm form) const {
  GenerationSettings search = search_;
  if (form == PromptForm::kUserTurn) stop_after_an_answer(settings_.data, *tokenizer_, search);
  return search;
}

LoadedGenerator Inference::load(const GenerationBounds& bounds, int64_t most_prompts, Ranks& ranks) {
  return load_generator(model_, source_.initial_weights(model_), settings_, bounds, most_prompts, ranks);
}

std::optional<PromptSettings> remembered_prompts(const ModelSource& source, const std::vector<std::string>& overrides) {
  const ModelFiles* files = source.files();
  if (files == nullptr || !files->has(kPromptSettingsFile)) return std::nullopt;
  return read_prompt_settings(files->read(kPromptSettingsFile), files->describe(kPromptSettingsFile), overrides);
}

bool has_ended(std::span<const int32_t> output, const GenerationSettings& search) {
  return without_end_token(output, search.eos_token_ids).size() < output.size();
}

}  // namespace ckpt
