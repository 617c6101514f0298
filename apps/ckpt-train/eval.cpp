#include <iostream>
#include <nlohmann/json.hpp>

#include "base/durable_file.h"
#include "base/log.h"
#include "commands.h"
#include "load/model_loader.h"
#include "plan/planner.h"

namespace ckpt {
namespace {

/// The reference is the model that the config names. It leaves memory before the judged model is loaded.
void compute_reference(RunInputs& inputs, const Settings& settings, const ModelLoader& loader, Ranks& ranks) {
  ModelSource source(settings);
  const Model model = source.describe();
  Job job = loader.job();
  job.model = &model;
  job.trainable.assign(model.parameters.size(), false);
  job.generation.reset();
  const Policy policy = choose_plan(job, loader.hardware().budgets).policy;
  const std::unique_ptr<Trainer> reference = load_trainer(job, policy, source.initial_weights(model), ranks);
  Batcher& batcher = inputs.eval_batcher.value();
  batcher.compute_reference(batcher.lacking_batches(policy.micro_batch_size), *reference, ranks.channel(),
                            [] { return false; });
}

}  // namespace

void eval_command(Settings settings, const EvalRequest& request, Ranks& ranks) {
  auto loading = std::make_unique<StallExemption>();
  ModelSource source =
      request.model.empty() ? ModelSource(settings) : ModelSource(settings, std::filesystem::absolute(request.model));
  if (request.overrides_alone) {
    if (const auto remembered = remembered_prompts(source, *request.overrides_alone)) settings.data = remembered->data;
  }
  settings.data.chat_format = source.trained_chat_format(settings.data.chat_format);
  RunInputs inputs(settings, std::move(source), RunInputs::Purpose::kEvaluation);
  const bool needs_reference = inputs.eval_batcher->needs_reference();
  if (needs_reference && request.overrides_alone &&
      std::filesystem::path(settings.model.from) == std::filesystem::absolute(request.model)) {
    throw InputError(
        "train.objective compares --model with the model that its run began with; add the run's --config, ",
        "or --set model.from=THAT_MODEL");
  }
  ModelLoader loader(inputs, settings, ranks);
  loader.open_weights();
  if (needs_reference) compute_reference(inputs, settings, loader, ranks);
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
