#include "train/training_run.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/log.h"
#include "config/load.h"
#include "models/initial_weights.h"
#include "optim/schedule.h"
#include "train/auto_settings.h"
#include "train/run_folder.h"
#include "train/saved_state.h"
#include "train/step_progress.h"
#include "train/stop_signal.h"

namespace ckpt {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

bool is_multiple(int64_t step, std::optional<int64_t> interval) {
  return interval && step % *interval == 0;
}

class TrainingRun {
 public:
  explicit TrainingRun(const RunRequest& request)
      : request_(request),
        start_(find_start(request)),
        settings_(start_.settings),
        base_(settings_, start_.record()),
        train_data_(load_rows(settings_.data.train, "data.train")),
        eval_data_(settings_.data.eval.empty() ? std::nullopt
                                               : std::optional(load_rows(settings_.data.eval, "data.eval"))),
        model_(base_.describe()),
        trainable_(trainable_parameters(model_, settings_.model.freeze)),
        order_(train_data_, settings_.train.seed, settings_.data.shuffle),
        total_steps_(count_steps()),
        record_(start_.checkpoint ? start_.checkpoint->record() : RunRecord{}) {}

  ExitCode run() {
    require_same_rows();
    if (record_.step >= total_steps_) return finish_from(start_.checkpoint.value());
    if (request_.stop_after && *request_.stop_after <= record_.step) {
      log::info("the run is at step ", record_.step, " already, so --stop-after leaves nothing to do");
      return ExitCode::kDone;
    }
    resolve_hardware(settings_);
    resolve_micro_batch(settings_.train, train_data_.longest_row_tokens());
    const std::unique_ptr<Trainer> trainer = load_trainer();
    record_.settings_json = settings_to_json(settings_);
    record_.model_config_json = model_.config_json;
    record_.base_commit = base_.commit();
    record_.data_fingerprint = train_data_.fingerprint();
    base_.companion_files();  // The export will need them, and a failure is better met now.

    RunFolder folder = open_folder();
    announce(*trainer);
    catch_stop_signals();
    if (!start_.checkpoint) evaluate(*trainer, folder);
    return take_steps(*trainer, folder);
  }

 private:
  ExitCode take_steps(Trainer& trainer, RunFolder& folder) {
    StepProgress progress(total_steps_);
    Clock::time_point last_save = Clock::now();
    while (true) {
      const StepMetrics metrics = take_step(trainer);
      folder.record(metrics);
      progress.show(metrics);

      const bool last = record_.step == total_steps_;
      const bool evaluation_due = settings_.eval.every_steps ? is_multiple(record_.step, settings_.eval.every_steps)
                                                             : record_.data_position.index == 0;
      if (last || evaluation_due) evaluate(trainer, folder);

      const bool interrupted = stop_requested();
      const bool stopping = interrupted || record_.step == request_.stop_after;
      if (!last && !stopping && !is_multiple(record_.step, settings_.checkpoint.every_steps) &&
          seconds_since(last_save) < settings_.checkpoint.every_minutes * 60) {
        continue;
      }
      const std::filesystem::path saved = save(trainer, folder);
      last_save = Clock::now();
      if (last) return finish(Checkpoint(saved), folder);
      if (stopping) {
        log::info("stopped after step ", record_.step, " of ", total_steps_, "; run again to go on");
        return interrupted ? ExitCode::kInterrupted : ExitCode::kDone;
      }
    }
  }

  StepMetrics take_step(Trainer& trainer) {
    const Clock::time_point began = Clock::now();
    const int64_t step = ++record_.step;
    const std::vector<int64_t> rows = order_.take(record_.data_position, settings_.train.batch_size);
    const double rate = learning_rate(settings_.optimizer, step, total_steps_);
    const StepResult result = trainer.step(train_data_, rows, step, rate);
    if (!std::isfinite(result.loss) || !std::isfinite(result.grad_norm)) {
      std::string origins;
      for (const int64_t row : rows) origins += concat(origins.empty() ? "" : ", ", train_data_.origin(row));
      throw RunError("step ", step, " is not finite (loss ", result.loss, ", gradient norm ", result.grad_norm,
                     ") and was not saved; lower optimizer.learning_rate, or check its rows: ", origins);
    }
    const auto [epochs, index] = record_.data_position;
    const double epoch =
        static_cast<double>(epochs) + static_cast<double>(index) / static_cast<double>(train_data_.size());
    return {step, epoch, result, rate, seconds_since(began), trainer.peak_device_bytes()};
  }

  void evaluate(const Trainer& trainer, RunFolder& folder) const {
    if (!eval_data_) return;
    const Evaluation evaluation = trainer.evaluate(*eval_data_);
    folder.record(record_.step, evaluation);
    log::info("step ", record_.step, ": evaluation loss ", format_fixed(evaluation.loss, 4));
  }

  std::filesystem::path save(const Trainer& trainer, const RunFolder& folder) const {
    const Clock::time_point began = Clock::now();
    folder.sync();
    std::filesystem::path saved = save_checkpoint(trainer, model_, trainable_, record_, settings_);
    log::info("saved ", saved, " in ", format_duration(seconds_since(began)));
    return saved;
  }

  ExitCode finish(const Checkpoint& checkpoint, const RunFolder& folder) {
    export_model(checkpoint, settings_, base_, settings_.output_dir / "model", StoredType::kFp32, /*replace=*/true);
    folder.mark_finished(record_.step);
    return ExitCode::kDone;
  }

  /// No step is left, but the run may have been cut off between its last checkpoint and its export.
  ExitCode finish_from(const Checkpoint& checkpoint) {
    log::info("this run is finished, at step ", record_.step);
    if (RunFolder::finished_at(settings_.output_dir, record_.step)) return ExitCode::kDone;
    return finish(checkpoint, open_folder());
  }

  std::unique_ptr<Trainer> load_trainer() {
    const FloatSource initial = start_.checkpoint ? FloatSource() : base_.initial_weights(model_);
    const FrozenWeights frozen = frozen_weights(base_, model_, trainable_, start_.record());
    record_.frozen_fingerprint = frozen.fingerprint;

    auto trainer = std::make_unique<Trainer>(model_, trainable_, settings_);
    std::vector<bool> untrained = trainable_;
    untrained.flip();
    load_weights(*trainer, model_, untrained, frozen.source);
    if (start_.checkpoint) {
      log::info("resuming from ", start_.checkpoint->folder());
      load_checkpoint(*trainer, model_, trainable_, *start_.checkpoint);
    } else {
      load_weights(*trainer, model_, trainable_, initial);
    }
    return trainer;
  }

  RunFolder open_folder() {
    if (!start_.lock) start_.lock = std::make_unique<FolderLock>(settings_.output_dir);
    return {settings_, start_.checkpoint ? std::optional(record_.step) : std::nullopt};
  }

  Dataset load_rows(const std::vector<DataSource>& sources, const char* key) {
    return Dataset::load(sources, key, settings_.data, base_.inputs(), base_.tokenizer());
  }

  void require_same_rows() {
    if (!start_.checkpoint || record_.data_fingerprint == train_data_.fingerprint()) return;
    const bool allowed = std::ranges::any_of(request_.allowed_changes, [](const std::string& key) {
      return key.starts_with("data.") && key != "data.shuffle" && key != "data.eval";
    });
    if (!allowed) {
      throw InputError(
          "resuming would change the result: the rows of data.train, or their tokens, are not those of "
          "the checkpoint; restore them, choose a new output_dir, or add --allow-change data.train");
    }
    // The position may lie past the end of fewer rows.
    if (record_.data_position.index >= train_data_.size()) record_.data_position = {record_.data_position.epoch + 1, 0};
  }

  int64_t count_steps() const {
    const TrainSettings& train = settings_.train;
    const int64_t per_epoch = (train_data_.size() + train.batch_size - 1) / train.batch_size;
    return train.steps.value_or(std::llround(std::ceil(train.epochs.value_or(1) * static_cast<double>(per_epoch))));
  }

  void announce(const Trainer& trainer) const {
    int64_t all = 0;
    int64_t trained = 0;
    for (ParameterId id = 0; id < trainable_.size(); ++id) {
      all += model_.parameters[id].tensor.elements();
      if (trainable_[id]) trained += model_.parameters[id].tensor.elements();
    }
    const auto millions = [](int64_t count) { return format_fixed(static_cast<double>(count) / 1e6, 1) + 'M'; };
    const TrainSettings& train = settings_.train;
    log::info("training ", millions(trained), " of ", millions(all), " parameters on ", trainer.device_name(), " in ",
              train.precision == Precision::kBf16 ? "bf16" : "fp32", ": ", train_data_.size(), " rows, ", total_steps_,
              " steps of ", train.batch_size, ", in micro-batches of ", train.micro_batch_size.value());
  }

  const RunRequest& request_;
  RunStart start_;
  Settings& settings_;
  ModelSource base_;
  Dataset train_data_;
  std::optional<Dataset> eval_data_;
  Model model_;
  std::vector<bool> trainable_;
  RowOrder order_;
  int64_t total_steps_;
  RunRecord record_;  ///< The loop's own state, which is all that a checkpoint holds besides tensors.
};

}  // namespace

ExitCode run_training(const RunRequest& request) {
  return TrainingRun(request).run();
}

}  // namespace ckpt
