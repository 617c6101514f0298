#include "base/durable_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/error.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kCopyBytes = int64_t{1} << 20;

[[noreturn]] void fail(const char* action, const fs::path& path, int cause = errno) {
  const bool full = cause == ENOSPC || cause == EDQUOT;
  throw RunError("cannot ", action, ' ', path, ": ", std::generic_category().message(cause),
                 full ? "; free some space and run the same command again" : "");
}

fs::path parent_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close();
}

bool Descriptor::close() {
  return ::close(std::exchange(number_, -1)) == 0;
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer before it could be refused.
InputFile::InputFile(fs::path path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (descriptor_.number() < 0 || ::fstat(descriptor_.number(), &status) != 0) {
    const std::string cause = std::generic_category().message(errno);
    throw InputError("cannot read ", path_, ": ", cause);
  }
  if (!S_ISREG(status.st_mode)) throw InputError(path_, " is not a regular file");
  size_ = status.st_size;
}

void InputFile::read(int64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::pread(descriptor_.number(), out.data(), out.size(), offset));
    if (count < 0) fail("read", path_);
    if (count == 0) throw InputError(path_, " is cut short: it has no byte ", offset);
    out = out.subspan(count);
    offset += count;
  }
}

std::string InputFile::read_string(int64_t offset, int64_t bytes) const {
  std::string text(bytes, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

OutputFile::OutputFile(fs::path path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (descriptor_.number() < 0) fail("create", path_);
}

void OutputFile::write(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  const int64_t start = size_;
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_.number(), bytes.data(), bytes.size()));
    if (count < 0) fail("write", path_);
    bytes = bytes.subspan(count);
    size_ += count;
  }
  // Only a hint, which puts the disk to work before `finish`; fsync reports whatever went wrong.
  ::sync_file_range(descriptor_.number(), start, size_ - start, SYNC_FILE_RANGE_WRITE);
}

void OutputFile::write_uncached(std::span<const std::byte> bytes) {
  const size_t head = std::min(bytes.size(), (kPageBytes - size_ % kPageBytes) % kPageBytes);
  write(bytes.first(head));
  bytes = bytes.subspan(head);
  if (bytes.size() >= kPageBytes && ::fcntl(descriptor_.number(), F_SETFL, O_DIRECT) == 0) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::write(descriptor_.number(), bytes.data(), bytes.size() / kPageBytes * kPageBytes));
    if (count < 0 && errno != EINVAL) fail("write", path_);
    ::fcntl(descriptor_.number(), F_SETFL, 0);
    bytes = bytes.subspan(std::max<ssize_t>(count, 0));
    size_ += std::max<ssize_t>(count, 0);
  }
  write(bytes);
}

void OutputFile::finish() {
  if (::fsync(descriptor_.number()) != 0) fail("sync", path_);
  if (!descriptor_.close()) fail("close", path_);
}

void write_file(const fs::path& path, std::string_view content) {
  OutputFile file(path);
  file.write(bytes_of(content));
  file.finish();
}

void copy_content(const fs::path& from, const fs::path& to) {
  const InputFile source(from);
  OutputFile copy(to);
  for (int64_t offset = 0; offset < source.size(); offset += kCopyBytes) {
    copy.write(bytes_of(source.read_string(offset, std::min(kCopyBytes, source.size() - offset))));
  }
  copy.finish();
}

void write_file_atomically(const fs::path& path, std::string_view content) {
  const fs::path staged = staging_path(path);
  write_file(staged, content);
  rename_durably(staged, path);
}

void sync_path(const fs::path& path) {
  Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (descriptor.number() < 0 || ::fsync(descriptor.number()) != 0 || !descriptor.close()) fail("sync", path);
}

void rename_durably(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) fail("rename to", to);
  sync_path(parent_of(to));
}

void make_folders(const fs::path& folder) {
  std::error_code unknown;
  if (fs::is_directory(folder, unknown)) return;
  const fs::path parent = parent_of(folder);
  if (parent != folder) make_folders(parent);
  if (::mkdir(folder.c_str(), 0777) != 0) {
    const int cause = errno;
    if (!fs::is_directory(folder, unknown)) fail("create the folder", folder, cause);
  }
  sync_path(parent);
}

void remove_tree(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (error) fail("remove", path, error.value());
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  if (error && error != std::errc::no_such_file_or_directory) fail("list", folder, error.value());
  std::ranges::sort(paths);
  return paths;
}

fs::path staging_path(const fs::path& path) {
  return path.parent_path() / concat('.', path.filename().string(), ".tmp");
}

}  // namespace ckpt
