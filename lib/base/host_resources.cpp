#include "base/host_resources.h"

#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <vector>

namespace ckpt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOwnStatus = "/proc/self/status";

/// The value that follows `label`, or with no label the file's first. Empty if there is none, as for "max".
template <typename Value = int64_t>
std::optional<Value> read_value(const fs::path& file, const std::string& label = "") {
  std::ifstream text(file);
  for (std::string word; !label.empty() && text >> word && word != label;) continue;
  Value value{};
  return text >> value ? std::optional(value) : std::nullopt;
}

int64_t own_bytes(const char* label) {
  return read_value(kOwnStatus, label).value_or(0) * 1024;
}

/// The folders of this process's groups and of all above them: version 2's, and version 1's for that controller.
std::vector<fs::path> control_groups(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    if (!controllers.empty() && (',' + controllers + ',').find(',' + controller + ',') == std::string::npos) continue;
    folders.push_back(root / "sys/fs/cgroup" / controllers);
    for (const fs::path& part : fs::path(group).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

int64_t available_host_bytes(const fs::path& root) {
  int64_t available = read_value(root / "proc/meminfo", "MemAvailable:").value() * 1024;
  for (const fs::path& group : control_groups(root, "memory")) {
    // Above memory.high a group is not killed, but slowed to a halt.
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      const std::optional<int64_t> limit = read_value(group / name);
      if (!limit) continue;
      const auto used = [&](const char* label) { return read_value(group / "memory.stat", label).value_or(0); };
      const int64_t taken = std::max(used("anon") + used("shmem"), used("total_rss") + used("total_shmem"));
      available = std::min(available, *limit - taken);
    }
  }
  return std::max<int64_t>(available, 0);
}

std::optional<int64_t> mappable_bytes(int threads) {
  constexpr int64_t kStackBytes = 8 << 20;
  constexpr int64_t kHeapBytes = 64 << 20;  // Addresses that malloc sets aside for a thread, and mostly never uses.
  std::optional<int64_t> room;
  const auto narrow = [&](auto resource, const char* used, int64_t for_each_thread) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return;
    const int64_t left = static_cast<int64_t>(limit.rlim_cur) - own_bytes(used) - threads * for_each_thread;
    room = std::max<int64_t>(0, std::min(left, room.value_or(left)));
  };
  narrow(RLIMIT_AS, "VmSize:", kStackBytes + kHeapBytes);
  narrow(RLIMIT_DATA, "VmData:", kStackBytes);
  return room;
}

std::optional<int> core_quota(const fs::path& root) {
  std::optional<int> cores;
  for (const fs::path& group : control_groups(root, "cpu")) {
    int64_t quota = read_value(group / "cpu.cfs_quota_us").value_or(0);
    int64_t period = read_value(group / "cpu.cfs_period_us").value_or(0);
    std::ifstream(group / "cpu.max") >> quota >> period;
    if (quota <= 0 || period <= 0) continue;
    const auto allowed = static_cast<int>((quota + period - 1) / period);
    cores = std::min(allowed, cores.value_or(allowed));
  }
  return cores;
}

std::string bound_cores() {
  return read_value<std::string>(kOwnStatus, "Cpus_allowed_list:").value_or("");
}

int64_t peak_resident_bytes() {
  return own_bytes("VmHWM:");
}

}  // namespace ckpt
