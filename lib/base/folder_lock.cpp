#include "base/folder_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/error.h"
#include "base/file_lock.h"
#include "base/log.h"
#include "base/unique_name.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRemedy = "; choose another output_dir";

/// A file, and not the folder itself, because NFS locks only what is open for writing.
constexpr const char* kLockName = ".lock";

int make_and_open(const fs::path& folder) {
  try {
    make_folders(folder);
  } catch (const RunError& error) {
    throw InputError(error.what(), kRemedy);
  }
  return ::open(folder.c_str(), O_PATH | O_CLOEXEC);
}

int open_lock_file(const fs::path& folder) {
  return ::open((folder / kLockName).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
}

}  // namespace

FolderLock::FolderLock(fs::path folder)
    : folder_(std::move(folder)), open_folder_(make_and_open(folder_)), name_(unique_name() + '\n') {
  const Descriptor& file = lock_file_.emplace(open_lock_file(folder_));
  if (file.number() < 0)
    throw InputError("cannot lock ", folder_, ": ", std::generic_category().message(errno), kRemedy);
  const LockResult result = try_lock(file);
  if (result == LockResult::kBusy) {
    throw InputError("another run is using ", folder_, "; wait for it to end, or choose another output_dir");
  }
  if (result == LockResult::kUnsupported) {
    const std::string cause = std::generic_category().message(errno);
    log::warning("cannot lock ", folder_, " (", cause, "), so a second run that is started there would end this one");
  }
}

void FolderLock::claim() {
  // Through the descriptor that holds the lock, since SMB lets no other write.
  const int file = lock_file_.value().number();
  if (::pwrite(file, name_.data(), name_.size(), 0) != std::ssize(name_) || ::fdatasync(file) != 0) {
    const std::string cause = std::generic_category().message(errno);
    throw RunError("cannot write ", folder_ / kLockName, ": ", cause);
  }
}

bool FolderLock::is_still_held() {
  const std::scoped_lock guard(mutex_);
  // Opening it anew goes past the caches of a network file system.
  const Descriptor file(::open((folder_ / kLockName).c_str(), O_RDONLY | O_CLOEXEC));
  if (file.number() < 0 && errno == ENOENT) return lock_again();
  std::string found(name_.size(), '\0');
  // A read that fails says nothing of who holds the folder, and is no reason to give up unsaved work.
  return ::read(file.number(), found.data(), found.size()) < 0 || found == name_;
}

void FolderLock::require_still_held() {
  if (is_still_held()) return;
  throw RunError("output_dir: ", folder_,
                 " was removed, moved or taken over by another run, so this one stops and writes nothing more there; "
                 "start it again with an output_dir of its own");
}

bool FolderLock::lock_again() {
  if (std::error_code absent; !fs::equivalent(concat("/proc/self/fd/", open_folder_.number()), folder_, absent)) {
    return false;
  }
  const Descriptor& file = lock_file_.emplace(open_lock_file(folder_));
  if (file.number() < 0 || try_lock(file) == LockResult::kBusy) return false;
  claim();
  return true;
}

}  // namespace ckpt
