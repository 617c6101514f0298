#include "train/training_loop.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "base/host_resources.h"
#include "device/backend.h"
#include "eval/joint_read.h"
#include "optim/schedule.h"
#include "train/divergence.h"
#include "train/stop_signal.h"

namespace ckpt {
namespace {

/// Under train.on_non_finite "skip", the next such step stops the run.
constexpr int64_t kMostSkippedInARow = 4;

bool is_multiple(int64_t step, std::optional<int64_t> interval) {
  return interval && step % *interval == 0;
}

struct RankStatus {
  bool stop_requested;
  double seconds_since_save;
  int64_t peak_device_bytes, peak_host_bytes;
};

/// Each member is the greatest that any rank has.
RankStatus greatest_over_ranks(Trainer& trainer, double seconds_since_save) {
  std::vector greatest{stop_requested() ? 1.0 : 0.0, seconds_since_save,
                       static_cast<double>(backend_of(trainer.device()).tensor_bytes().peak),
                       static_cast<double>(peak_resident_bytes())};
  for (const std::vector<double>& of_rank : trainer.share(greatest)) {
    std::ranges::transform(greatest, of_rank, greatest.begin(), std::ranges::max);
  }
  return {greatest[0] > 0, greatest[1], std::llround(greatest[2]), std::llround(greatest[3])};
}

}  // namespace

int64_t count_steps(const TrainSettings& train, int64_t rows) {
  const auto per_epoch = static_cast<double>(ceil_div(rows, train.batch_size));
  return train.steps.value_or(std::llround(std::min(std::ceil(train.epochs.value_or(1) * per_epoch), 0x1p62)));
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

TrainingLoop::Ending TrainingLoop::run(std::optional<int64_t> stop_after, bool already_saved) try {
  const Settings& settings = parts_.settings;
  if (record_.step == 0 || record_.evaluation_owed) {
    const bool is_best = evaluate();
    if (record_.evaluation_owed) return Ending::kInterrupted;
    const bool over = is_over(record_, settings, total_steps_);
    if (!already_saved && (is_best || over)) save(over ? AfterSave::kStop : AfterSave::kTrainOn);
    if (over) return Ending::kFinished;
  }
  while (true) {
    const int64_t epochs_before = record_.data_position.epoch;
    const Requests requested = take_step();
    const bool evaluation_due = settings.eval.every_steps ? is_multiple(record_.step, settings.eval.every_steps)
                                                          : record_.data_position.epoch > epochs_before;
    const bool is_best = (evaluation_due || record_.step == total_steps_) && evaluate();

    const bool over = is_over(record_, settings, total_steps_);
    const bool interrupted = requested.stop || record_.evaluation_owed;
    const bool goes_on = !over && !interrupted && record_.step != stop_after;
    if (!goes_on || is_best || requested.save || is_multiple(record_.step, settings.checkpoint.every_steps)) {
      save(goes_on ? AfterSave::kTrainOn : AfterSave::kStop);
    }
    if (over) return Ending::kFinished;
    warn_if_stop_is_too_slow();
    if (!goes_on) return interrupted ? Ending::kInterrupted : Ending::kStopped;
  }
} catch (const UnreadableRows&) {
  save_before_failing();
  throw;
}

TrainingLoop::Requests TrainingLoop::take_step() {
  const auto& [settings, inputs, trainer, checkpointer, ranks, folder, resumed_from] = parts_;
  const Dataset& data = *inputs.train_data;
  const Stopwatch watch;
  checkpointer.check();
  const int64_t step = record_.step + 1;
  DataPosition position = record_.data_position;
  const std::vector<int64_t> rows = order_.take(position, settings.train.batch_size);
  const double rate = learning_rate(settings.optimizer, step, total_steps_);
  std::vector<PackedBatch> batches;
  read_jointly(trainer, ranks.channel(), [&] { batches = micro_batches(rows); });
  const StepResult result = trainer.step(batches, {step, step - record_.skipped_steps}, rate,
                                         [this] { parts_.checkpointer.release_state(); });
  std::vector<std::string> faulty_rows;
  if (result.is_finite()) {
    record_.skipped_in_a_row = 0;
  } else {
    faulty_rows = skip_or_fail(rows, result);
    ++record_.skipped_steps;
    ++record_.skipped_in_a_row;
  }
  record_.step = step;
  record_.data_position = position;

  const RankStatus status = greatest_over_ranks(trainer, since_save_.seconds());
  const auto [epochs, index] = record_.data_position;
  const double epoch = static_cast<double>(epochs) + static_cast<double>(index) / static_cast<double>(data.size());
  const StepMetrics metrics{
      step, epoch, result, rate, watch.seconds(), status.peak_device_bytes, status.peak_host_bytes, faulty_rows};
  if (folder != nullptr) folder->record(metrics);
  progress_.show(metrics);
  last_step_seconds_ = metrics.seconds;
  prepare_for_next_save();
  return {status.stop_requested, status.seconds_since_save >= settings.checkpoint.every_minutes * 60};
}

std::vector<PackedBatch> TrainingLoop::micro_batches(std::span<const int64_t> rows) const {
  std::vector<PackedBatch> batches;
  for (const std::vector<int64_t>& part : split_batch(rows, parts_.settings.train.micro_batch_size.value())) {
    batches.push_back(parts_.inputs.train_batcher->pack(part));
  }
  return batches;
}

RowTrial TrainingLoop::row_trial() const {
  return [this](std::span<const int64_t> rows) {
    return parts_.trainer.try_step(micro_batches(rows), record_.step + 1).is_finite();
  };
}

bool TrainingLoop::weights_fail_everywhere() {
  Ranks& ranks = parts_.ranks;
  const double leaders_limit = ranks.leads() ? LossHistory(parts_.settings.output_dir).limit() : 0;
  const double limit = std::stod(ranks.channel().broadcast(std::to_string(leaders_limit)));
  return sampled_rows_all_fail(parts_.inputs.train_data->size(), [&](std::span<const int64_t> rows) {
    const StepResult result = parts_.trainer.try_step(micro_batches(rows), record_.step + 1);
    // A row that the run never meets has no reference, and without one its loss means nothing.
    const auto lacks_reference = [&](int64_t row) { return parts_.inputs.train_batcher->lacks_reference(row); };
    return result.is_finite() && (result.loss <= limit || std::ranges::any_of(rows, lacks_reference));
  });
}

std::vector<std::string> TrainingLoop::skip_or_fail(std::span<const int64_t> rows, const StepResult& result) {
  const Dataset& data = *parts_.inputs.train_data;
  const std::vector<int64_t> faulty = find_faulty_rows(rows, row_trial());
  std::vector<std::string> origins;
  std::string listed;
  for (const int64_t row : faulty) {
    origins.push_back(data.origin(row));
    listed += concat(listed.empty() ? "" : ", ", origins.back());
  }
  const std::string fault =
      concat("step ", record_.step + 1, " is not finite (loss ", result.loss, ", gradient norm ", result.grad_norm,
             ") ", faulty.empty() ? "though none of its rows is so alone: " + data.origins(rows) : "at " + listed,
             faulty.size() == kMostFaultyRows && rows.size() > kMostFaultyRows ? " and perhaps more rows" : "");
  const std::string without_rows = "mend or remove such rows and add --allow-change data.train";
  if (parts_.settings.train.on_non_finite == OnNonFinite::kStop) {
    save_and_fail(fault, "add --set train.on_non_finite=skip to go past such steps, or " + without_rows);
  }
  if (record_.skipped_in_a_row >= kMostSkippedInARow) {
    save_and_fail(concat(fault, ", which makes ", record_.skipped_in_a_row + 1, " such steps in a row"), without_rows);
  }
  // No later step would show that the weights are at fault, and they would be exported.
  if (record_.step + 1 == total_steps_ && weights_fail_everywhere()) save_and_fail(fault, without_rows);
  log::warning(fault, "; it is skipped");
  return origins;
}

void TrainingLoop::save_before_failing() {
  if (record_.step > saved_step_) save(AfterSave::kFail);
  parts_.checkpointer.finish();
}

void TrainingLoop::save_and_fail(const std::string& fault, const std::string& remedy) {
  save_before_failing();
  const bool weights_fail = weights_fail_everywhere();
  std::string advice = concat(record_.step > 0 ? concat("step ", record_.step, " is saved; ") : "", remedy);
  if (record_.step == record_.skipped_steps) {
    if (weights_fail)
      advice = "other rows fail too before any update, so check the model's weights and train.precision";
  } else if (parts_.ranks.leads()) {
    const LossHistory history(parts_.settings.output_dir);
    const std::string back = way_back(parts_.settings, history, parts_.resumed_from);
    if (weights_fail) {
      advice = "the run has diverged; " + back;
    } else if (history.has_blown_up()) {
      advice += ". The last loss was far above the usual, and if the run has diverged, " + back;
    }
  }
  throw RunError(fault, "; ", parts_.ranks.channel().broadcast(advice));
}

bool TrainingLoop::evaluate() {
  const auto& [settings, inputs, trainer, checkpointer, ranks, folder, resumed_from] = parts_;
  record_.evaluation_owed = inputs.evaluator.has_value();  // Until it is done, since a failure saves the record.
  if (!inputs.evaluator) return false;
  std::optional<Evaluation> evaluation;
  try {
    evaluation =
        inputs.evaluator->run(trainer, settings.train.micro_batch_size.value(), ranks.channel(), stop_requested);
  } catch (const NonFiniteEvaluation& error) {
    save_and_fail(error.fault(), "remove that row and run the same command");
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

void TrainingLoop::save(AfterSave next) {
  since_save_ = {};
  saved_step_ = record_.step;
  parts_.checkpointer.start(record_, next);
  if (next != AfterSave::kTrainOn) parts_.checkpointer.finish();
}

/// A run that ends before its first periodic save never takes the snapshot's memory.
void TrainingLoop::prepare_for_next_save() {
  constexpr double kNoticeSeconds = 60;
  const Settings& settings = parts_.settings;
  double seconds = settings.checkpoint.every_minutes * 60 - since_save_.seconds();
  if (const std::optional<int64_t> every = settings.checkpoint.every_steps; every && *every < total_steps_) {
    const int64_t next = round_up(record_.step, *every);
    if (next < total_steps_) seconds = std::min(seconds, static_cast<double>(next - record_.step) * last_step_seconds_);
  }
  if (seconds < kNoticeSeconds || settings.eval.best_metric) parts_.checkpointer.get_ready();
}

void TrainingLoop::warn_if_stop_is_too_slow() {
  constexpr double kTorchrunGraceSeconds = 30;
  const double seconds = last_step_seconds_ + parts_.checkpointer.last_save_seconds();
  if (!parts_.ranks.launch().under_torchrun || seconds <= kTorchrunGraceSeconds) return;
  if (std::exchange(warned_of_slow_stop_, true)) return;
  log::warning("a step and a save take ", format_duration(seconds), ", and torchrun kills its workers ",
               kTorchrunGraceSeconds, "s after a signal, so they would stop unsaved; signal the ckpt-train processes ",
               "themselves, or save more often with checkpoint.every_minutes");
}

}  // namespace ckpt
