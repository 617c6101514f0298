#include "load/run_inputs.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "data/data_report.h"
#include "load/batch_limits.h"
#include "models/family.h"
#include "models/initial_weights.h"

namespace ckpt {
namespace {

BatchBounds longest_rows(const Dataset& data) {
  return [&data](int64_t rows) { return data.greatest_sizes(rows); };
}

}  // namespace

BatchBounds length_limits(const DataSettings& data, const ModelInputs& model) {
  constexpr int64_t kUsualLength = 1024;
  const auto within_positions = [&](int64_t length) { return std::min(length, model.position_limit.value_or(length)); };
  const int64_t source = within_positions(data.max_source_length);
  const int64_t target =
      within_positions(model.encoder_decoder ? data.max_target_length : data.max_length.value_or(kUsualLength));
  return [=, has_encoder = model.encoder_decoder, of_row = sequences_per_row(data)](int64_t rows) {
    const int64_t count = rows * of_row;
    return RowSizes{std::vector(has_encoder ? count : 0, source), std::vector(count, target),
                    std::vector(count, target)};
  };
}

RunInputs::RunInputs(const Settings& settings, ModelSource source, Purpose for_what)
    : base(std::move(source)),
      purpose(for_what),
      model(base.describe_from_config()),
      frozen_globs_(settings.model.freeze) {
  if (purpose != Purpose::kEvaluation && settings.model.quantize && !settings.model.lora) {
    throw InputError(
        "model.quantize needs model.lora, since quantised weights cannot be trained; set model.lora to {}, "
        "or remove model.quantize");
  }
  const auto load = [&](Split split) { return Dataset::load(split, settings.data, model.inputs, base.tokenizer()); };
  if (purpose == Purpose::kEvaluation && !settings.data.has_eval_rows()) {
    throw InputError("data.eval is not set; name the rows to evaluate on, or set data.eval_fraction");
  }
  if (purpose == Purpose::kTraining || (purpose == Purpose::kPlan && !settings.data.train.empty())) {
    train_data = load(Split::kTrain);
  }
  // Reading rows refuses such a length.
  const std::optional<int64_t>& positions = model.inputs.position_limit;
  if (purpose == Purpose::kPlan && !train_data && positions && settings.data.max_length > positions) {
    log::warning("data.max_length is ", *settings.data.max_length, ", but the model has ", *positions,
                 " positions, and the plan is for rows of that length; lower it");
  }
  if (settings.data.has_eval_rows()) eval_data = load(Split::kEval);
  if (train_data || eval_data) {
    report_on_data(train_data ? &*train_data : nullptr, eval_data ? &*eval_data : nullptr, settings.data, model.inputs,
                   base.tokenizer())
        .log();
  }
  // A glob for the head is not wrong yet: the weight files may turn out to hold one.
  std::vector<std::string> globs = frozen_globs_;
  const auto names_head = [](const std::string& name) { return name.find(kHeadModule) != std::string::npos; };
  if (std::ranges::none_of(model.parameters, [&](const Parameter& each) { return names_head(each.tensor.name); }))
    std::erase_if(globs, names_head);
  find_trainable(globs);
  const bool plan_must_look = purpose == Purpose::kPlan && globs != frozen_globs_;
  if (base.has_local_weights() || plan_must_look) open_weights();
  if (train_data) train_batcher.emplace(*train_data, model.inputs, settings.train);
  if (!eval_data) return;
  eval_batcher.emplace(*eval_data, model.inputs, settings.train);
  evaluator.emplace(settings, *eval_data, *eval_batcher, model, base);
}

std::vector<const Batcher*> RunInputs::references() const {
  std::vector<const Batcher*> batchers;
  for (const std::optional<Batcher>* batcher : {&train_batcher, &eval_batcher}) {
    if (*batcher && (*batcher)->needs_reference()) batchers.push_back(&**batcher);
  }
  return batchers;
}

bool RunInputs::open_weights() {
  if (std::exchange(weights_are_open_, true)) return false;
  const size_t parameters = model.parameters.size();
  model = base.describe();
  find_trainable(frozen_globs_);
  return model.parameters.size() != parameters;
}

void RunInputs::find_trainable(const std::vector<std::string>& frozen_globs) {
  trainable = purpose == Purpose::kEvaluation ? std::vector(model.parameters.size(), false)
                                              : trainable_parameters(model, frozen_globs);
}

Job RunInputs::job(const Settings& settings, int ranks) const {
  Job job{&model, trainable, settings, ranks};
  if (purpose != Purpose::kEvaluation) {
    job.training = within_batch(train_data ? longest_rows(*train_data) : length_limits(settings.data, model.inputs),
                                settings.train);
  }
  if (eval_data) job.evaluation = longest_rows(*eval_data);
  if (evaluator) job.generation = evaluator->generation_bounds();
  require_plannable_batches(job, train_data.has_value());
  return job;
}

}  // namespace ckpt
