#include "report/log_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "base/error.h"
#include "base/log.h"

namespace ckpt {

namespace fs = std::filesystem;

LogFile::LogFile(fs::path path) : path_(std::move(path)) {
  open();
}

void LogFile::append(const std::string& bytes) {
  const std::scoped_lock lock(mutex_);
  pending_ += bytes;
  restore_if_moved();
  write_pending();
}

void LogFile::sync() {
  append("");
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Descriptor> file = file_;
  lock.unlock();
  if (::fsync(file->number()) == 0) return;
  const std::string cause = std::generic_category().message(errno);
  lock.lock();
  warn_once(concat("cannot sync ", path_, ": ", cause, "; training goes on"));
}

void LogFile::open() {
  auto file = std::make_shared<Descriptor>(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (file->number() < 0) throw RunError("cannot write ", path_, ": ", std::generic_category().message(errno));
  file_ = std::move(file);
}

void LogFile::restore_if_moved() try {
  // This path reaches the open file even when it has no name left.
  const fs::path own = concat("/proc/self/fd/", file_->number());
  if (std::error_code absent; fs::equivalent(own, path_, absent)) return;
  make_folders(path_.parent_path());
  copy_content(own, staging_path(path_));
  rename_durably(staging_path(path_), path_);
  open();
  warn_once(concat(path_, " was removed or replaced while the run writes it, and has been put back"));
} catch (const Error& error) {
  warn_once(concat(error.what(), "; training goes on"));
}

void LogFile::write_pending() {
  while (!pending_.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(file_->number(), pending_.data(), pending_.size()));
    if (written < 0) {
      warn_once(concat("cannot write ", path_, ": ", std::generic_category().message(errno), "; training goes on"));
      return;
    }
    pending_.erase(0, written);
  }
}

void LogFile::warn_once(const std::string& message) {
  if (warnings_.insert(message).second) log::warning(message);
}

}  // namespace ckpt
