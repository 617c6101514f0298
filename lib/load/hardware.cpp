#include "load/hardware.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "device/backend.h"
#include "device/gpu/cards.h"
#include "device/threads.h"

namespace ckpt {
namespace {

DeviceChoice resolve_device(DeviceChoice asked) {
  if (asked == DeviceChoice::kCpu) return asked;
  const std::optional<GpuObstacle> obstacle = gpu_obstacle();
  if (!obstacle) return DeviceChoice::kCuda;
  if (asked == DeviceChoice::kCuda) {
    throw InputError("train.device is cuda, but ", obstacle->cause, "; ",
                     obstacle->gpu_is_present() ? obstacle->remedy : "mend that", ", or set train.device to cpu");
  }
  if (obstacle->gpu_is_present()) {
    log::warning("using the CPU although there is a GPU, since ", obstacle->cause, "; ", obstacle->remedy,
                 ", or set train.device to cpu");
  } else {
    log::info("using the CPU, since ", obstacle->cause);
  }
  return DeviceChoice::kCpu;
}

void warn_of_cards(c10::Device own, Channel& ranks) {
  const std::vector<gpu::Card>& cards = gpu::survey().cards;
  const std::vector<int> usable = usable_gpus();
  for (int index = 0; index < std::ssize(cards); ++index) {
    if (std::ranges::count(usable, index) > 0) continue;
    log::warning("GPU ", index, ", the ", cards[index].name,
                 ", is too old and stays unused; to silence this, name the others in CUDA_VISIBLE_DEVICES");
  }
  const std::vector<std::string> names = ranks.all_gather(backend_of(own).name());
  if (const auto other = std::ranges::find_if(names, [&](const std::string& name) { return name != names[0]; });
      other != names.end()) {
    log::warning("the cards differ: rank 0 has the ", names[0], " and rank ", other - names.begin(), " the ", *other,
                 ". Their arithmetic differs too, so the result depends on which rank has which card; name cards of "
                 "one kind in CUDA_VISIBLE_DEVICES");
  }
}

}  // namespace

void resolve_hardware(TrainSettings& train, int local_ranks) {
  train.device = resolve_device(train.device);
  if (train.precision == Precision::kAuto) {
    train.precision = train.device == DeviceChoice::kCuda ? Precision::kBf16 : Precision::kFp32;
  }
  if (!train.threads) train.threads = available_threads(local_ranks, local_ranks);
}

int ranks_of_offload_disk(const Settings& settings, const Ranks& ranks) {
  return settings.memory.offload_dir.empty() ? ranks.size() : ranks.launch().local_size;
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
  if (on_gpu) warn_of_cards(device, channel);
  if (on_gpu && settings.train.precision == Precision::kFp8 && !has_fp8(device)) {
    throw InputError(R"(train.precision "fp8" needs cards of compute capability 8.9 or newer, and the )",
                     backend_of(device).name(), R"( is older; use "bf16")");
  }
  Budgets budgets = find_budgets(settings, device, ranks.launch().local_size, ranks_of_offload_disk(settings, ranks));
  budgets.disk = channel.minimum(settings.offload_folder().empty() ? 0 : budgets.disk);
  budgets.device = channel.minimum(budgets.device);
  budgets.host = channel.minimum(budgets.host);
  // With no memory left at all, the planner still needs a few scalars to say what would fit.
  constexpr int64_t kPlanningBytes = 64 << 10;
  backend_of(device).limit_tensor_bytes(std::max(budgets.device, kPlanningBytes));
  return {ranks.collectives(), device, budgets};
}

void warn_of_unused_gpu() {
  constexpr const char* kMove =
      "add --allow-change train.device --allow-change train.precision --allow-change train.micro_batch_size";
  const std::optional<GpuObstacle> obstacle = gpu_obstacle();
  if (!obstacle) {
    log::warning("this run started on the CPU and stays there, so that its result is the same. To move it to the GPU, ",
                 kMove, "; to stay, set train.device to cpu");
  } else if (obstacle->gpu_is_present()) {
    log::warning("this run is on the CPU although there is a GPU, since ", obstacle->cause, ". To move it, ",
                 obstacle->remedy, ", and ", kMove, "; to stay, set train.device to cpu");
  }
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
