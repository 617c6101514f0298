#pragma once

#include "base/stopwatch.h"
#include "data/order.h"
#include "train/checkpointer.h"
#include "train/faulty_rows.h"
#include "train/run_folder.h"
#include "train/step_progress.h"

namespace ckpt {

int64_t count_steps(const TrainSettings& train, int64_t rows);

/// Whether the run has taken all its steps, or has run out of patience.
bool is_over(const RunRecord& record, const Settings& settings, int64_t total_steps);

/// Steps, evaluations and saves. All ranks take every decision alike.
class TrainingLoop {
 public:
  struct Parts {
    const Settings& settings;
    const RunInputs& inputs;
    Trainer& trainer;
    Checkpointer& checkpointer;
    Ranks& ranks;
    RunFolder* folder;                   ///< Null on all ranks but the leader.
    std::filesystem::path resumed_from;  ///< Empty for a fresh start.
  };

  enum class Ending : uint8_t { kFinished, kStopped, kInterrupted };

  /// `record` is the loop's own state, which is all that a checkpoint holds besides tensors.
  TrainingLoop(const Parts& parts, RunRecord& record, int64_t total_steps);

  /// If it returns, or throws for a loss that is not finite or rows that cannot be read, the last step has been saved.
  /// `already_saved`: whether the present one is, in the run's folder.
  Ending run(std::optional<int64_t> stop_after, bool already_saved);

 private:
  /// What any rank has asked for during a step.
  struct Requests {
    bool stop = false;
    bool save = false;
  };

  Requests take_step();
  std::vector<PackedBatch> micro_batches(std::span<const int64_t> rows) const;
  RowTrial row_trial() const;

  /// Whether rows from all over the data each have a loss that is not finite, or far above the run's usual one.
  bool weights_fail_everywhere();

  /// For the step after the record's, which was not finite. Returns the rows at fault if it may be skipped.
  std::vector<std::string> skip_or_fail(std::span<const int64_t> rows, const StepResult& result);

  void save_before_failing();

  /// Saves the steps so far. Throws `fault` with its `remedy`, or with the way back if the run has diverged.
  [[noreturn]] void save_and_fail(const std::string& fault, const std::string& remedy);

  /// Returns whether it is the best so far.
  bool evaluate();
  void save(AfterSave next);
  void prepare_for_next_save();
  void warn_if_stop_is_too_slow();

  Parts parts_;
  RunRecord& record_;
  int64_t total_steps_;
  int64_t saved_step_;  ///< Of the last save, or where this process started.
  RowOrder order_;
  StepProgress progress_;
  Stopwatch since_save_;
  double last_step_seconds_ = 0;
  bool warned_of_slow_stop_ = false;
};

}  // namespace ckpt
