#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "base/durable_file.h"

/// Adding to a folder that processes on many machines share, such as a cache, with or without working locks. Each
/// writes under a name of its own, and the first to finish gives its work the final name.
namespace ckpt {

inline constexpr std::string_view kStagingSuffix = ".incomplete";

/// `PATH.MACHINE-PROCESS-RANDOM.incomplete`, which no other call on any machine gives.
std::filesystem::path unique_staging_path(const std::filesystem::path& path);

/// How long ago a file, or a folder or any file directly in it, was last written. Zero if it is not there.
std::chrono::seconds idle_time(const std::filesystem::path& path);

/// Whether a staging path's writer is gone. One on this machine is looked for; any other counts as gone after a day
/// without a write.
bool is_abandoned(const std::filesystem::path& staging);

/// Removes a file or a whole folder. What cannot be removed now is left for a later process.
void remove_if_possible(const std::filesystem::path& path);

/// Renames, or else gives `file_exists`. Replacing a file would break those who have it open on other machines.
std::error_code rename_unless_taken(const std::filesystem::path& from, const std::filesystem::path& to);

/// While it lives, other processes wait instead of doing the same work, if the file system has locks. If it has none,
/// the first CacheLock of the process warns.
class CacheLock {
 public:
  /// Creates the file and its folder if it can. `waiting_message` is logged if another process holds the lock.
  CacheLock(const std::filesystem::path& file, const std::string& waiting_message);

  bool has_waited() const { return has_waited_; }

 private:
  Descriptor descriptor_;
  bool has_waited_ = false;
};

}  // namespace ckpt
