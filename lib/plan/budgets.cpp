#include "plan/budgets.h"

#include <algorithm>

#include "base/host_resources.h"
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

}  // namespace

int64_t host_bytes_for_each(int local_ranks) {
  const int64_t share = available_host_bytes() / local_ranks;
  const int64_t room = std::min(share, mappable_bytes(computing_threads() + kOtherThreads).value_or(share));
  return std::max<int64_t>(0, room - kProcessReserve);
}

Budgets find_budgets(const MemorySettings& settings, c10::Device device, int local_ranks) {
  // The last tenth is for the allocator's spare pages, the page cache and other programs.
  const int64_t host = host_bytes_for_each(local_ranks) / 10 * 9;
  Budgets budgets{host, settings.host_budget.value_or(host), device.is_cpu() && !settings.host_budget};
  if (settings.budget) budgets.device = *settings.budget;
  if (device.is_cuda() && device.has_index()) {
    const int64_t free = gpu::available_bytes(device.index()) - kGpuReserve;
    budgets.device = std::min(settings.budget.value_or(free), free);
  }
  return budgets;
}

}  // namespace ckpt
