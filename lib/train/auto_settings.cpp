#include "train/auto_settings.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "ops/device.h"
#include "ops/gpu/cards.h"

namespace ckpt {

void resolve_hardware(TrainSettings& train, int local_ranks) {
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
  if (!train.threads) train.threads = ops::available_threads(local_ranks, local_ranks);
}

Hardware take_hardware(Settings& settings, Ranks& ranks) {
  Channel& channel = ranks.channel();
  settings.train.threads = settings.train.threads.value_or(ranks.cores());
  resolve_hardware(settings.train, ranks.launch().local_size);
  const bool on_gpu = settings.train.device == DeviceChoice::kCuda;
  if ((channel.minimum(on_gpu ? 1 : 0) == 1) != on_gpu) {
    throw InputError("train.device: this rank has a GPU and another has none; give all a GPU, or set it to cpu");
  }
  settings.train.threads = channel.minimum(settings.train.threads.value());
  const c10::Device device = ranks.connect(on_gpu, static_cast<int>(settings.train.threads.value()));
  Budgets budgets = find_budgets(settings.memory, device, ranks.launch().local_size);
  budgets.device = channel.minimum(budgets.device);
  budgets.host = channel.minimum(budgets.host);
  // With no memory left at all, the planner still needs a few scalars to say what would fit.
  constexpr int64_t kPlanningBytes = 64 << 10;
  ops::limit_tensor_bytes(device, std::max(budgets.device, kPlanningBytes));
  return {ranks.collectives(), device, budgets};
}

void adopt_recorded(TrainSettings& train, const TrainSettings& recorded,
                    const std::vector<std::string>& allowed_changes) {
  const auto stays = [&](const char* key) { return std::ranges::count(allowed_changes, key) == 0; };
  if (train.device == DeviceChoice::kAuto && stays("train.device")) train.device = recorded.device;
  if (train.precision == Precision::kAuto && stays("train.precision")) train.precision = recorded.precision;
  if (!train.threads && stays("train.threads")) train.threads = recorded.threads;
  if (!train.micro_batch_size && stays("train.micro_batch_size")) train.micro_batch_size = recorded.micro_batch_size;
}

}  // namespace ckpt
