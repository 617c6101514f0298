#include "train/training_loop.h"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>

#include "optim/schedule.h"
#include "train/stop_signal.h"

namespace ckpt {
namespace {

bool is_multiple(int64_t step, std::optional<int64_t> interval) {
  return interval && step % *interval == 0;
}

int64_t peak_host_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return int64_t{usage.ru_maxrss} * 1024;
}

std::vector<PackedBatch> micro_batches(const Dataset& data, std::span<const int64_t> rows, size_t size,
                                       const ModelInputs& model) {
  std::vector<PackedBatch> batches;
  for (size_t first = 0; first < rows.size(); first += size) {
    batches.push_back(pack(data, rows.subspan(first, std::min(size, rows.size() - first)), model));
  }
  return batches;
}

}  // namespace

int64_t count_steps(const TrainSettings& train, int64_t rows) {
  const auto per_epoch = static_cast<double>(kernels::ceil_div(rows, train.batch_size));
  return train.steps.value_or(std::llround(std::ceil(train.epochs.value_or(1) * per_epoch)));
}

bool is_over(const RunRecord& record, const Settings& settings, int64_t total_steps) {
  const bool impatient =
      settings.eval.patience && record.best && record.best->evaluations_since >= *settings.eval.patience;
  return !record.evaluation_owed && (record.step >= total_steps || impatient);
}

TrainingLoop::TrainingLoop(const Parts& parts, RunRecord& record, int64_t total_steps)
    : parts_(parts),
      record_(record),
      total_steps_(total_steps),
      saved_step_(record.step),
      order_(*parts.inputs.train_data, parts.settings.train.seed, parts.settings.data.shuffle),
      progress_(total_steps) {}

TrainingLoop::Ending TrainingLoop::run(std::optional<int64_t> stop_after, bool already_saved) {
  const Settings& settings = parts_.settings;
  if (record_.step == 0 || record_.evaluation_owed) {
    const bool is_best = evaluate();
    if (record_.evaluation_owed) return Ending::kInterrupted;
    const bool over = is_over(record_, settings, total_steps_);
    if (!already_saved && (is_best || over)) save(!over);
    if (over) return Ending::kFinished;
  }
  while (true) {
    const int64_t epochs_before = record_.data_position.epoch;
    const Wishes wishes = take_step();
    const bool evaluation_due = settings.eval.every_steps ? is_multiple(record_.step, settings.eval.every_steps)
                                                          : record_.data_position.epoch > epochs_before;
    const bool is_best = (evaluation_due || record_.step == total_steps_) && evaluate();

    const bool over = is_over(record_, settings, total_steps_);
    const bool interrupted = wishes.stop || record_.evaluation_owed;
    const bool goes_on = !over && !interrupted && record_.step != stop_after;
    if (!goes_on || is_best || wishes.save || is_multiple(record_.step, settings.checkpoint.every_steps)) save(goes_on);
    if (over) return Ending::kFinished;
    if (!goes_on) return interrupted ? Ending::kInterrupted : Ending::kStopped;
  }
}

TrainingLoop::Wishes TrainingLoop::take_step() {
  const auto& [settings, inputs, trainer, checkpointer, ranks, folder] = parts_;
  const Dataset& data = *inputs.train_data;
  const Stopwatch watch;
  checkpointer.check();
  const int64_t step = ++record_.step;
  const std::vector<int64_t> rows = order_.take(record_.data_position, settings.train.batch_size);
  const double rate = learning_rate(settings.optimizer, step, total_steps_);
  const StepResult result =
      trainer.step(micro_batches(data, rows, settings.train.micro_batch_size.value(), inputs.model.inputs), step, rate,
                   [this] { parts_.checkpointer.release_state(); });
  if (!std::isfinite(result.loss) || !std::isfinite(result.grad_norm)) {
    std::string origins;
    for (const int64_t row : rows) origins += concat(origins.empty() ? "" : ", ", data.origin(row));
    throw RunError("step ", step, " is not finite (loss ", result.loss, ", gradient norm ", result.grad_norm,
                   ") and was not saved; lower optimizer.learning_rate, or check its rows: ", origins);
  }

  std::vector most{stop_requested() ? 1.0 : 0.0, since_save_.seconds(),
                   static_cast<double>(ops::tensor_bytes(trainer.device()).peak),
                   static_cast<double>(peak_host_bytes())};
  for (const std::vector<double>& of_rank : trainer.share(most))
    std::ranges::transform(most, of_rank, most.begin(), std::ranges::max);
  const auto [epochs, index] = record_.data_position;
  const double epoch = static_cast<double>(epochs) + static_cast<double>(index) / static_cast<double>(data.size());
  const StepMetrics metrics{step, epoch, result, rate, watch.seconds(), std::llround(most[2]), std::llround(most[3])};
  if (folder != nullptr) folder->record(metrics);
  progress_.show(metrics);
  prepare_for_next_save(metrics.seconds);
  return {most[0] > 0, most[1] >= settings.checkpoint.every_minutes * 60};
}

bool TrainingLoop::evaluate() {
  const auto& [settings, inputs, trainer, checkpointer, ranks, folder] = parts_;
  record_.evaluation_owed = false;
  if (!inputs.evaluator) return false;
  std::optional<Evaluation> evaluation;
  try {
    evaluation =
        inputs.evaluator->run(trainer, settings.train.micro_batch_size.value(), ranks.channel(), stop_requested);
  } catch (const NonFiniteEvaluation&) {
    // The steps were sound, so they are kept for a resume without that row.
    record_.evaluation_owed = true;
    if (record_.step > saved_step_) save(/*training_goes_on=*/false);
    throw;
  }
  record_.evaluation_owed = !evaluation;
  if (!evaluation) return false;
  if (folder != nullptr) folder->record(record_.step, *evaluation);

  const std::optional<BestMetric> metric = record_.step > 0 ? settings.eval.best_metric : std::nullopt;
  const double value = evaluation->value_of(metric.value_or(BestMetric::kLoss));
  std::optional<BestEvaluation>& best = record_.best;
  const bool is_best = metric && (!best || (metric == BestMetric::kLoss ? value < best->value : value > best->value));
  if (is_best) {
    best = {record_.step, value, 0, inputs.eval_data->fingerprint(), /*used_file_references=*/true};
  } else if (best) {
    ++best->evaluations_since;
  }
  log::info("step ", record_.step, ": evaluation ", evaluation->summary(), is_best ? ", the best so far" : "");
  return is_best;
}

void TrainingLoop::save(bool training_goes_on) {
  since_save_ = {};
  saved_step_ = record_.step;
  parts_.checkpointer.start(record_, training_goes_on);
  if (!training_goes_on) parts_.checkpointer.finish();
}

/// A run that ends before its first periodic save never takes the snapshot's memory.
void TrainingLoop::prepare_for_next_save(double step_seconds) {
  constexpr double kNoticeSeconds = 60;
  const Settings& settings = parts_.settings;
  double seconds = settings.checkpoint.every_minutes * 60 - since_save_.seconds();
  if (const std::optional<int64_t> every = settings.checkpoint.every_steps; every && *every < total_steps_) {
    seconds = std::min(seconds, static_cast<double>(*every - record_.step) * step_seconds);
  }
  if (seconds < kNoticeSeconds || settings.eval.best_metric) parts_.checkpointer.get_ready();
}

}  // namespace ckpt
