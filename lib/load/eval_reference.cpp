#include "load/eval_reference.h"

#include <numeric>

#include "base/error.h"
#include "plan/planner.h"
#include "source/base_check.h"
#include "source/run_result.h"

namespace ckpt {
namespace {

auto names_of(const ModelSettings& model) {
  return std::tie(model.from, model.encoder_from, model.decoder_from, model.architecture);
}

std::string all_tokens(const Tokenizer* tokenizer) {
  if (tokenizer == nullptr) return "";
  std::vector<int32_t> ids(tokenizer->size());
  std::iota(ids.begin(), ids.end(), 0);
  return tokenizer->decode(ids);
}

/// The rows were tokenised for the judged model, and the reference gets the same ids.
void require_same_tokens(ModelSource& reference, ModelSource& judged) {
  if (all_tokens(reference.tokenizer()) == all_tokens(judged.tokenizer())) return;
  throw InputError("model.from: the reference has other tokens than --model; name the model that its run began with, ",
                   "and list in model.add_tokens any that the run added");
}

}  // namespace

EvalReference::EvalReference(const Settings& settings, const std::filesystem::path& judged, bool is_named) {
  if (const std::optional<Checkpoint> checkpoint = judged.empty() ? std::nullopt : checkpoint_behind(judged)) {
    Settings recorded = recorded_settings(*checkpoint, {});
    if (recorded.train.objective == settings.train.objective &&
        (!is_named || names_of(recorded.model) == names_of(settings.model))) {
      checkpoint_ = checkpoint;
      run_settings_ = std::move(recorded);
      return;
    }
  }
  if (is_named) return;
  throw InputError("train.objective compares --model with a reference, and ", judged,
                   " is not a run of that objective; name the reference with --set model.from=MODEL");
}

void EvalReference::fill(RunInputs& inputs, const Settings& settings, const ModelLoader& loader, Ranks& ranks) const {
  Batcher& batcher = inputs.eval_batcher.value();
  // In another precision or quantisation, the rounding of the run's values would show as a reward.
  const std::optional<Quantization>& quantize = settings.model.quantize;
  if (checkpoint_ && run_settings_->train.precision == settings.train.precision &&
      run_settings_->model.quantize == quantize)
    batcher.read_reference(*checkpoint_);
  if (batcher.lacking_batches(inputs.eval_data->size()).empty()) return;

  ModelSource source = checkpoint_ ? start_of_run(quantize) : ModelSource(settings);
  if (!checkpoint_) require_same_tokens(source, inputs.base);
  const Model model = source.describe();
  const int64_t seed =
      checkpoint_ ? checkpoint_->record().first_seed.value_or(run_settings_->train.seed) : settings.train.seed;
  Job job = loader.job();
  job.model = &model;
  job.trainable.assign(model.parameters.size(), false);
  job.generation.reset();
  const Policy policy = choose_plan(job, loader.hardware().budgets).policy;
  const std::unique_ptr<Trainer> reference = load_trainer(job, policy, source.initial_weights(model, seed), ranks);
  batcher.compute_reference(batcher.lacking_batches(policy.micro_batch_size), *reference, ranks.channel(),
                            [] { return false; });
}

ModelSource EvalReference::start_of_run(std::optional<Quantization> quantize) const {
  Settings settings = run_settings_.value();
  settings.model.quantize = quantize;
  std::optional<ModelSource> source;
  const std::string fault = fault_of_starting_weights(checkpoint_->record(), [&] {
    ModelSource& opened = source.emplace(settings, &*checkpoint_);
    return base_fingerprint(opened.describe(), opened);
  });
  if (fault.empty()) return std::move(source).value();
  throw InputError("model.from: the reference log-probabilities of these rows need the weights that the run began ",
                   "with (", fault, "); put those back, or name another reference with --set model.from=MODEL");
}

}  // namespace ckpt
