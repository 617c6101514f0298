#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/durable_file.h"
#include "base/log.h"
#include "commands.h"
#include "load/eval_reference.h"

namespace ckpt {
namespace {

/// Takes the data keys that the model remembers, in place of a config's.
void take_remembered_prompts(const ModelSource& source, const std::vector<std::string>& overrides, DataSettings& data) {
  std::optional<PromptSettings> remembered = remembered_prompts(source, overrides);
  if (!remembered) return;
  if (data.reads_preferences) {  // Their answers have fields of their own, whatever the model once learnt from.
    remembered->data.target_field = data.target_field;
    remembered->data.target_template = data.target_template;
    remembered->data.text_field = data.text_field;
  }
  data = remembered->data;
}

/// Without a config, the keys of the run's objective stand for those that --set does not give.
EvalReference find_reference(const EvalRequest& request, Settings& settings) {
  std::error_code absent;
  const bool is_named =
      !request.overrides_alone || !std::filesystem::equivalent(settings.model.from, request.model, absent);
  EvalReference reference(settings, request.model, is_named);
  const auto sets_beta = [](const std::string& assignment) { return assignment.find("dpo_beta") != std::string::npos; };
  if (reference.run_settings() && request.overrides_alone &&
      std::ranges::none_of(*request.overrides_alone, sets_beta)) {
    settings.train.dpo_beta = reference.run_settings()->train.dpo_beta;
  }
  return reference;
}

}  // namespace

void eval_command(Settings settings, const EvalRequest& request, Ranks& ranks) {
  auto loading = std::make_unique<StallExemption>();
  ModelSource source =
      request.model.empty() ? ModelSource(settings) : ModelSource(settings, std::filesystem::absolute(request.model));
  if (request.overrides_alone) take_remembered_prompts(source, *request.overrides_alone, settings.data);
  settings.data.chat_format = source.trained_chat_format(settings.data.chat_format);
  RunInputs inputs(settings, std::move(source), RunInputs::Purpose::kEvaluation);
  std::optional<EvalReference> reference;
  if (inputs.eval_batcher->needs_reference()) reference = find_reference(request, settings);
  ModelLoader loader(inputs, settings, ranks);
  loader.open_weights();
  if (reference) reference->fill(inputs, settings, loader, ranks);
  const std::unique_ptr<Trainer> trainer = loader.load();
  loading.reset();

  const Evaluation evaluation =
      inputs.evaluator->run(*trainer, settings.train.micro_batch_size.value(), ranks.channel(), [] { return false; })
          .value();
  if (!ranks.leads()) return;
  std::cout << evaluation.figures() << '\n';
  std::filesystem::path predictions = request.predictions;
  if (predictions.empty() && !settings.output_dir.empty())
    predictions = settings.output_dir / "predictions" / "eval.jsonl";
  if (evaluation.predictions.empty() || predictions.empty()) return;
  make_folders(std::filesystem::absolute(predictions).parent_path());
  write_file_atomically(predictions, evaluation.predictions);
  log::info("wrote the predictions to ", predictions);
}

}  // namespace ckpt
