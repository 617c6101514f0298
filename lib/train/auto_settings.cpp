#include "train/auto_settings.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "ops/device.h"

namespace ckpt {

void resolve_hardware(Settings& settings) {
  TrainSettings& train = settings.train;
  const std::string obstacle = train.device == DeviceChoice::kCpu ? "" : ops::gpu_obstacle();
  if (train.device == DeviceChoice::kCuda && !obstacle.empty()) {
    throw InputError("train.device is cuda, but ", obstacle, "; mend that, or set train.device to cpu");
  }
  if (train.device == DeviceChoice::kAuto) {
    train.device = obstacle.empty() ? DeviceChoice::kCuda : DeviceChoice::kCpu;
    if (!obstacle.empty()) log::info("using the CPU, since ", obstacle);
  }
  if (train.precision == Precision::kAuto) {
    train.precision = train.device == DeviceChoice::kCuda ? Precision::kBf16 : Precision::kFp32;
  }
  if (!train.threads) train.threads = ops::available_threads();
  if (settings.memory.recompute.kind == Recompute::kAuto) settings.memory.recompute.kind = Recompute::kBlock;
}

void resolve_micro_batch(TrainSettings& train, int64_t longest_row_tokens) {
  if (train.micro_batch_size) return;
  const int64_t token_budget = train.device == DeviceChoice::kCuda ? 8192 : 2048;
  const int64_t most_rows = std::max<int64_t>(1, token_budget / longest_row_tokens);
  train.micro_batch_size = kernels::ceil_div(train.batch_size, kernels::ceil_div(train.batch_size, most_rows));
}

void adopt_recorded(TrainSettings& train, const TrainSettings& recorded) {
  if (train.device == DeviceChoice::kAuto) train.device = recorded.device;
  if (train.precision == Precision::kAuto) train.precision = recorded.precision;
  if (!train.threads) train.threads = recorded.threads;
  if (!train.micro_batch_size) train.micro_batch_size = recorded.micro_batch_size;
}

}  // namespace ckpt
