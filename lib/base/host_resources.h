#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

/// What the machine, its control groups and `ulimit` leave to this process. Containers and schedulers set their limits
/// on its control group or on one above it, in either version. `root` is where /proc and /sys are.
namespace ckpt {

/// Memory that can still be taken, by this process and its neighbours together. Cached files count as free.
int64_t available_host_bytes(const std::filesystem::path& root = "/");

/// The bytes that this process alone may still map under `ulimit -v` and `ulimit -d`, if it goes on to start that many
/// threads. Empty with no such limit.
std::optional<int64_t> mappable_bytes(int threads);

/// The cores' worth of processor time that the control group may use, rounded up. Empty with no such limit.
std::optional<int> core_quota(const std::filesystem::path& root = "/");

/// The cores that this process is bound to, as in "0-3,8".
std::string bound_cores();

/// The most that this program has had resident. Unlike `getrusage`, it leaves out the program that started it.
int64_t peak_resident_bytes();

}  // namespace ckpt
