#include "checkpoint/file_faults.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>

#include "base/text.h"

namespace ckpt::testing {
namespace {

namespace fs = std::filesystem;

/// A save makes one system call at a time, though not all on one thread, so this needs no lock.
FileFaults* active = nullptr;

Fault fault_for(const char* call, const fs::path& path) {
  return active == nullptr ? Fault::kNone : active->meet(call, path);
}

fs::path path_of(int descriptor) {
  return fs::read_symlink(concat("/proc/self/fd/", descriptor));
}

Fault fault_for(const char* call, int descriptor) {
  return active == nullptr ? Fault::kNone : active->meet(call, path_of(descriptor));
}

bool fails(Fault fault) {
  if (fault != Fault::kNoSpace && fault != Fault::kIoError) return false;
  errno = fault == Fault::kNoSpace ? ENOSPC : EIO;
  return true;
}

}  // namespace

FileFaults::FileFaults(fs::path root, Fault fault, size_t victim)
    : root_(std::move(root)), fault_(fault), victim_(victim) {
  active = this;
}

FileFaults::~FileFaults() {
  active = nullptr;
}

Fault FileFaults::meet(const char* call, const fs::path& path) {
  const std::string relative = fs::absolute(path).lexically_relative(root_);
  if (relative.starts_with("..")) return Fault::kNone;
  operations_.push_back(concat(call, ' ', relative));
  if (operations_.size() != victim_ + 1) return Fault::kNone;
  if (on_strike) on_strike(operations_.back());
  if (fault_ == Fault::kDeath) _exit(kDeathStatus);
  return fault_;
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker chooses these names
extern "C" {

int __real_open(const char* path, int flags, ...);
ssize_t __real_write(int descriptor, const void* bytes, size_t count);
int __real_fsync(int descriptor);
int __real_close(int descriptor);
int __real_rename(const char* from, const char* to);
int __real_mkdir(const char* path, mode_t mode);

int __wrap_open(const char* path, int flags, ...) {
  if ((flags & O_CREAT) == 0) return __real_open(path, flags);
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  return fails(fault_for("create", path)) ? -1 : __real_open(path, flags, mode);
}

ssize_t __wrap_write(int descriptor, const void* bytes, size_t count) {
  const Fault fault = fault_for("write", descriptor);
  return fails(fault) ? -1 : __real_write(descriptor, bytes, fault == Fault::kShortWrite ? count / 2 : count);
}

int __wrap_fsync(int descriptor) {
  if (fails(fault_for("fsync", descriptor))) return -1;
  if (active == nullptr || !active->on_sync) return __real_fsync(descriptor);
  active->on_sync(path_of(descriptor));
  return 0;
}

int __wrap_close(int descriptor) {
  const bool written = (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_WRONLY;
  const Fault fault = written ? fault_for("close", descriptor) : Fault::kNone;
  const int result = __real_close(descriptor);
  return fails(fault) ? -1 : result;
}

int __wrap_rename(const char* from, const char* to) {
  return fails(fault_for("rename", to)) ? -1 : __real_rename(from, to);
}

int __wrap_mkdir(const char* path, mode_t mode) {
  return fails(fault_for("mkdir", path)) ? -1 : __real_mkdir(path, mode);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace ckpt::testing
