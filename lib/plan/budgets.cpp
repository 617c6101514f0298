#include "plan/budgets.h"

#include <filesystem>
#include <fstream>

#include "ops/device.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

/// The number that follows `label`, or with no label the file's first word. Empty if there is none.
std::optional<int64_t> read_figure(const fs::path& file, const std::string& label = "") {
  std::ifstream text(file);
  for (std::string word; !label.empty() && text >> word && word != label;) continue;
  int64_t figure = 0;
  return text >> figure ? std::optional(figure) : std::nullopt;
}

/// Containers and schedulers set limits on a control group, or on one above it.
int64_t available_host_bytes() {
  int64_t available = read_figure("/proc/meminfo", "MemAvailable:").value() * 1024;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool version_1 = line.find(":memory:") != std::string::npos;
    if (!version_1 && !line.starts_with("0::")) continue;
    fs::path group = (version_1 ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup") + line.substr(line.find(":/") + 1);
    for (; group != "/sys/fs"; group = group.parent_path()) {
      if (const std::optional<int64_t> limit =
              read_figure(group / (version_1 ? "memory.limit_in_bytes" : "memory.max"))) {
        available = std::min(available,
                             *limit - read_figure(group / "memory.stat", version_1 ? "total_rss" : "anon").value_or(0));
      }
    }
  }
  return available;
}

}  // namespace

Budgets find_budgets(const MemorySettings& settings, c10::Device device, int local_ranks) {
  // Left over for the process itself, and on a GPU for the kernels that libraries load at their first use.
  constexpr int64_t kGpuReserve = int64_t{1} << 30;
  const int64_t host = available_host_bytes() / 10 * 9 / local_ranks;
  Budgets budgets{host, settings.host_budget.value_or(host), device.is_cpu() && !settings.host_budget};
  if (settings.budget) budgets.device = *settings.budget;
  if (device.is_cuda() && device.has_index()) {
    const int64_t free = ops::available_gpu_bytes(device) - kGpuReserve;
    budgets.device = std::min(settings.budget.value_or(free), free);
  }
  return budgets;
}

}  // namespace ckpt
