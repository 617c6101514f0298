#include <iostream>
#include <nlohmann/json.hpp>

#include "base/durable_file.h"
#include "base/log.h"
#include "commands.h"
#include "load/model_loader.h"

namespace ckpt {

void eval_command(Settings settings, const EvalRequest& request, Ranks& ranks) {
  auto loading = std::make_unique<StallExemption>();
  ModelSource source =
      request.model.empty() ? ModelSource(settings) : ModelSource(settings, std::filesystem::absolute(request.model));
  if (request.overrides_alone) {
    if (const auto remembered = remembered_prompts(source, *request.overrides_alone)) settings.data = remembered->data;
  }
  settings.data.chat_format = source.trained_chat_format(settings.data.chat_format);
  RunInputs inputs(settings, std::move(source), RunInputs::Purpose::kEvaluation);
  const std::unique_ptr<Trainer> trainer = ModelLoader(inputs, settings, ranks).load();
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
