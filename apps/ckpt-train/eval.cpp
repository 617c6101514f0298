#include <iostream>

#include "base/error.h"
#include "commands.h"
#include "train/auto_settings.h"
#include "train/run_folder.h"
#include "train/saved_state.h"

namespace ckpt {

void eval_command(Settings settings, const std::filesystem::path& model_folder) {
  if (settings.data.eval.empty()) throw InputError("data.eval is not set; name the rows to evaluate on");
  if (!model_folder.empty()) settings.model.from = std::filesystem::absolute(model_folder);
  ModelSource source(settings);
  const Dataset data =
      Dataset::load(settings.data.eval, "data.eval", settings.data, source.inputs(), source.tokenizer());
  const Model model = source.describe();
  const FloatSource weights = source.initial_weights(model);

  resolve_hardware(settings);
  resolve_micro_batch(settings.train, data.longest_row_tokens());
  Trainer trainer(model, std::vector(model.parameters.size(), false), settings);
  load_weights(trainer, model, std::vector(model.parameters.size(), true), weights);
  std::cout << to_json(trainer.evaluate(data)) << '\n';
}

}  // namespace ckpt
