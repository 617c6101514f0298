#pragma once

#include "data/prompt_file.h"
#include "data/prompt_settings.h"
#include "eval/generation.h"
#include "load/model_loader.h"
#include "source/model_source.h"

namespace ckpt {

/// What `generate` and `chat` are asked for.
struct InferenceRequest {
  std::vector<std::string> overrides;  ///< Those of --set, and model.from.
  GenerationOverrides search;
  std::optional<std::string> system_prompt;
  std::optional<bool> as_chat;  ///< Empty to do as training did.
};

/// A trained model, with the prompts and the search that its export remembers. Weights are read only by `load`.
class Inference {
 public:
  explicit Inference(const InferenceRequest& request);

  const ModelInputs& inputs() const { return model_.inputs; }
  const Tokenizer& tokenizer() const { return *tokenizer_; }
  const DataSettings& data() const { return settings_.data; }
  PromptForm form() const { return form_; }

  /// Whether the model says how its prompts are built. One from elsewhere does not.
  bool remembers_prompts() const { return remembers_prompts_; }

  const LineRules& line_rules() const { return line_rules_; }

  /// With the tokens that end an answer in that form.
  GenerationSettings search_for(PromptForm form) const;

  /// All ranks call it together. MemoryError if not even one prompt fits.
  LoadedGenerator load(const GenerationBounds& bounds, int64_t most_prompts, Ranks& ranks);

 private:
  Settings settings_;
  ModelSource source_;
  Model model_;
  const Tokenizer* tokenizer_;
  GenerationSettings search_;
  PromptForm form_ = PromptForm::kSource;
  bool remembers_prompts_ = false;
  LineRules line_rules_;
};

/// How a model's training built its prompts, with the keys of --set on top. Empty for a model from elsewhere.
std::optional<PromptSettings> remembered_prompts(const ModelSource& source, const std::vector<std::string>& overrides);

/// Whether an output ended by itself, and not at a limit.
bool has_ended(std::span<const int32_t> output, const GenerationSettings& search);

}  // namespace ckpt
