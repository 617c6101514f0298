#include "base/shared_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <optional>

#include "base/file_lock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/unique_name.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

/// Far above any pause of a live writer, and any difference between the clocks of two machines.
constexpr std::chrono::hours kLongestPause{24};

/// The same for just those processes that see each other's ids: one boot of one machine, and one container.
const std::string& machine_name() {
  static const std::string name = [] {
    utsname system{};
    ::uname(&system);
    std::string boot;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
    std::error_code error;
    const fs::path container = fs::read_symlink("/proc/self/ns/pid", error);
    if (boot.empty() || error) boot = unique_name();
    return hash_hex(bytes_of(concat(system.nodename, ' ', boot, ' ', container)));
  }();
  return name;
}

std::optional<pid_t> writer_on_this_machine(const fs::path& staging) {
  const std::string owner = staging.stem().extension();
  const std::string start = concat('.', machine_name(), '-');
  if (!owner.starts_with(start)) return std::nullopt;
  pid_t process = 0;
  std::from_chars(owner.data() + start.size(), owner.data() + owner.size(), process);
  return process > 0 ? std::optional(process) : std::nullopt;
}

std::error_code last_error() {
  return {errno, std::generic_category()};
}

int open_lock_file(const fs::path& file) {
  std::error_code shown_by_open;
  fs::create_directories(file.parent_path(), shown_by_open);
  return ::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
}

}  // namespace

fs::path unique_staging_path(const fs::path& path) {
  return concat(path.native(), '.', machine_name(), '-', ::getpid(), '-', unique_name(), kStagingSuffix);
}

std::chrono::seconds idle_time(const fs::path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return {};
  std::chrono::seconds idle(std::time(nullptr) - status.st_mtime);
  if (!S_ISDIR(status.st_mode)) return idle;
  std::error_code error;
  for (fs::directory_iterator file(path, error), end; !error && file != end; file.increment(error)) {
    idle = std::min(idle, idle_time(file->path()));
  }
  return idle;
}

bool is_abandoned(const fs::path& staging) {
  const std::optional<pid_t> writer = writer_on_this_machine(staging);
  return writer ? ::kill(*writer, 0) != 0 && errno == ESRCH : idle_time(staging) > kLongestPause;
}

void remove_if_possible(const fs::path& path) {
  std::error_code left_for_later;
  fs::remove_all(path, left_for_later);
}

std::error_code rename_unless_taken(const fs::path& from, const fs::path& to) {
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return {};
  if (errno == EEXIST) return last_error();
  // NFS and Lustre lack that flag, but their servers refuse a hard link whose name is taken.
  if (::link(from.c_str(), to.c_str()) == 0) {
    ::unlink(from.c_str());
    return {};
  }
  // What is left is a folder, which never replaces one with files in it, or a file system without hard links.
  const std::error_code taken = std::make_error_code(std::errc::file_exists);
  if (struct stat status{}; errno == EEXIST || ::lstat(to.c_str(), &status) == 0) return taken;
  if (::rename(from.c_str(), to.c_str()) == 0) return {};
  return errno == ENOTEMPTY ? taken : last_error();
}

CacheLock::CacheLock(const fs::path& file, const std::string& waiting_message) : descriptor_(open_lock_file(file)) {
  // The file may be another user's. If it is the folder that cannot be written, the work itself will say so.
  if (descriptor_.number() < 0) return;
  LockResult result = try_lock(descriptor_);
  has_waited_ = result == LockResult::kBusy;
  if (has_waited_) {
    log::info(waiting_message);
    result = wait_for_lock(descriptor_);
  }
  const std::error_code cause = last_error();
  static std::atomic<bool> has_warned = false;
  if (result == LockResult::kUnsupported && !has_warned.exchange(true)) {
    log::warning("cannot lock files in ", file.parent_path(), " (", cause.message(),
                 "), so processes that start together may each download or tokenise the same files; that costs only ",
                 "time, which a cache on a file system with locks would save");
  }
}

}  // namespace ckpt
