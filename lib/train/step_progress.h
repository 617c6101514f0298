#pragma once

#include "base/log.h"
#include "train/run_folder.h"

namespace ckpt {

/// The training progress bar: step, loss, tokens a second, memory and time left.
class StepProgress {
 public:
  explicit StepProgress(int64_t total_steps) : total_steps_(total_steps) {}

  void show(const StepMetrics& metrics);

 private:
  log::ProgressBar bar_{"training"};
  int64_t total_steps_;
  // Sums in which older steps count for less and less, so that the first slow ones are soon forgotten.
  double steps_ = 0, seconds_ = 0, tokens_ = 0;
};

}  // namespace ckpt
