#include "train/step_progress.h"

#include <cmath>

namespace ckpt {

void StepProgress::show(const StepMetrics& metrics) {
  constexpr double kMemory = 0.9;
  steps_ = kMemory * steps_ + 1;
  seconds_ = kMemory * seconds_ + metrics.seconds;
  tokens_ = kMemory * tokens_ + static_cast<double>(metrics.result.tokens);
  const double seconds_left = static_cast<double>(total_steps_ - metrics.step) * seconds_ / steps_;
  bar_.update(static_cast<double>(metrics.step) / static_cast<double>(total_steps_),
              concat(metrics.step, '/', total_steps_, "  loss ", format_fixed(metrics.result.loss, 3), "  ",
                     std::llround(tokens_ / seconds_), " tokens/s  ", format_bytes(metrics.peak_device_bytes), "  ",
                     format_duration(seconds_left), " left"));
}

}  // namespace ckpt
