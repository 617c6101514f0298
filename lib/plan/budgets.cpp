#include "plan/budgets.h"

#include <algorithm>

#include "base/host_resources.h"
#include "base/scratch_file.h"
#include "device/backend.h"
#include "device/gpu/runtime.h"

namespace ckpt {
namespace {

/// What a process takes from now on besides tensors: code that is paged in, libraries' buffers, pieces of files.
constexpr int64_t kProcessReserve = int64_t{256} << 20;

/// For the kernels that libraries load at their first use.
constexpr int64_t kGpuReserve = int64_t{1} << 30;

/// Besides those that compute: the writers of a checkpoint, the watchdog, Gloo's and the spin throttle's.
constexpr int kOtherThreads = 8;

int64_t free_disk_for_each(const Settings& settings, int ranks) {
  if (settings.offload_folder().empty()) return 0;
  const DiskInfo disk(settings.offload_folder());
  // Such a disk would take the very memory that is short.
  return disk.is_in_memory && settings.memory.offload != Offload::kDisk ? 0 : disk.free_bytes / ranks;
}

}  // namespace

int64_t host_bytes_for_each(int local_ranks) {
  const int64_t share = available_host_bytes() / local_ranks;
  const int64_t room = std::min(share, mappable_bytes(computing_threads() + kOtherThreads).value_or(share));
  return std::max<int64_t>(0, room - kProcessReserve);
}

Budgets find_budgets(const Settings& settings, c10::Device device, int local_ranks, int disk_ranks) {
  const MemorySettings& memory = settings.memory;
  // The last tenth is for the allocator's spare pages, the page cache and other programs.
  const int64_t host = host_bytes_for_each(local_ranks) / 10 * 9;
  Budgets budgets{host, memory.host_budget.value_or(host), device.is_cpu() && !memory.host_budget};
  if (memory.budget) budgets.device = *memory.budget;
  if (device.is_cuda() && device.has_index()) {
    const int64_t free = gpu::available_bytes(device.index()) - kGpuReserve;
    budgets.device = std::min(memory.budget.value_or(free), free);
  }
  const bool is_elsewhere = device.is_cuda() && !device.has_index();
  budgets.disk = memory.disk_budget.value_or(is_elsewhere ? kUnknownDisk : free_disk_for_each(settings, disk_ranks));
  budgets.disk_takes_saves = !memory.disk_budget && memory.offload_dir.empty();
  return budgets;
}

}  // namespace ckpt
