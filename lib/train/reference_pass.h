#pragma once

#include "checkpoint/checkpoint.h"
#include "load/run_inputs.h"

namespace ckpt {

/// The forward passes that give the rest of a run the reference log-probabilities that it still lacks. There are none
/// for an objective with no reference, nor on a resume, unless it has been given more steps or other rows.
///
/// They can take hours, and come before any checkpoint that could hold them. So their progress has a file of its own
/// in output_dir, from which the same command goes on.
class ReferencePass {
 public:
  /// `settings` has its micro-batch size. The arguments must outlive it.
  ReferencePass(RunInputs& inputs, const Settings& settings, const RunRecord& record, int64_t total_steps);

  bool is_needed() const;

  /// The trainer must hold the weights that the run began with, and the record must describe the run. All ranks call
  /// it together. False if a signal asked for a stop.
  bool run(Trainer& trainer, Channel& ranks);

  /// For the leader, once a checkpoint holds what the pass computed.
  static void remove_progress(const Settings& settings);

 private:
  struct Part {
    Batcher* batcher;
    RowBatches batches;
  };

  size_t batch_count() const;
  std::string checksum_of(std::string_view values) const;
  void save_progress() const;
  void take_up_progress(Channel& ranks);

  const Settings& settings_;
  const RunRecord& record_;
  std::vector<Part> parts_;  ///< The training rows, and then any evaluation rows.
};

}  // namespace ckpt
