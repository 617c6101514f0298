#pragma once

#include "checkpoint/checkpoint.h"
#include "load/run_inputs.h"

namespace ckpt {

/// Takes the reference log-probabilities that a checkpoint holds for these rows. InputError if they are damaged.
void load_references(RunInputs& inputs, const Checkpoint& checkpoint);

/// The forward passes that give the rest of a run the reference log-probabilities that it still lacks. There are none
/// for an objective with no reference, nor on a resume, unless it has been given more steps or other rows.
class ReferencePass {
 public:
  /// `settings` has its micro-batch size. The inputs must outlive it.
  ReferencePass(RunInputs& inputs, const Settings& settings, const RunRecord& record, int64_t total_steps);

  bool is_needed() const { return !of_training_.empty() || !of_evaluation_.empty(); }

  /// The trainer must hold the weights that the run began with. All ranks call it together.
  void run(Trainer& trainer, Channel& ranks);

 private:
  RunInputs& inputs_;
  RowBatches of_training_, of_evaluation_;
};

}  // namespace ckpt
