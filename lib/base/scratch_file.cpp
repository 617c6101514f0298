#include "base/scratch_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <utility>

#include "base/arithmetic.h"
#include "base/unique_name.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNamePrefix = ".ckpt-train-scratch-";

/// A descriptor, or -1 with errno set.
int open_nameless(const fs::path& folder) {
  std::error_code shown_by_open;
  fs::create_directories(folder, shown_by_open);
  const fs::path path = folder / (kNamePrefix + unique_name());
  const int number = ::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (number >= 0) ::unlink(path.c_str());
  return number;
}

}  // namespace

ScratchFile::ScratchFile(fs::path folder) : folder_(std::move(folder)), descriptor_(open_nameless(folder_)) {
  if (descriptor_.number() < 0) fail("create", errno);
  ::fcntl(descriptor_.number(), F_SETFL, O_DIRECT);  // A file system that refuses this uses its cache.
  remove_scratch_leftovers(folder_);
}

void ScratchFile::fail(const char* action, int cause) const {
  const char* remedy = cause == EIO ? "check the disk" : "check that folder";
  if (cause == ENOSPC || cause == EDQUOT) remedy = "free some space";
  if (cause == EFBIG) remedy = "raise `ulimit -f`";
  throw ScratchError("cannot ", action, " the offloaded state in ", folder_, ": ",
                     std::generic_category().message(cause), "; ", remedy,
                     " or name another in memory.offload_dir, and run the same command again. Nothing that "
                     "was saved is lost");
}

int64_t ScratchFile::extend(int64_t bytes) {
  const int64_t offset = std::exchange(size_, size_ + round_up(bytes, kPageBytes));
  if (bytes == 0 || TEMP_FAILURE_RETRY(::fallocate(descriptor_.number(), 0, offset, size_ - offset)) == 0)
    return offset;
  if (errno != EOPNOTSUPP || ::ftruncate(descriptor_.number(), size_) != 0) fail("make room for", errno);
  return offset;
}

template <typename Call>
void ScratchFile::transfer(const char* action, Call call, int64_t offset, std::span<std::byte> pages) const {
  while (!pages.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(call(descriptor_.number(), pages.data(), pages.size(), offset));
    if (count <= 0) fail(action, count < 0 ? errno : EIO);
    pages = pages.subspan(count);
    offset += count;
  }
}

std::span<std::byte> ScratchFile::read(int64_t offset, int64_t bytes, std::span<std::byte> pages) const {
  const int64_t before = offset % kPageBytes;
  transfer("read", ::pread, offset - before, pages.first(round_up(before + bytes, kPageBytes)));
  return pages.subspan(before, bytes);
}

void ScratchFile::write(int64_t offset, int64_t bytes, std::span<std::byte> pages,
                        const std::function<void(std::span<std::byte>)>& fill) {
  const int64_t before = offset % kPageBytes;
  const int64_t start = offset - before;
  pages = pages.first(round_up(before + bytes, kPageBytes));
  std::unique_lock lock(shared_pages_, std::defer_lock);
  if (std::ssize(pages) > bytes) {
    lock.lock();
    read(start, kPageBytes, pages);
    read(start + std::ssize(pages) - kPageBytes, kPageBytes, pages.last(kPageBytes));
  }
  fill(pages.subspan(before, bytes));
  transfer("write", ::pwrite, start, pages);
}

void remove_scratch_leftovers(const fs::path& folder) {
  // A process that still lives loses nothing by this, since it was about to remove the name itself.
  for (const fs::path& path : list_folder(folder)) {
    if (path.filename().string().starts_with(kNamePrefix)) ::unlink(path.c_str());
  }
}

DiskInfo::DiskInfo(const fs::path& folder) : existing(fs::absolute(folder)) {
  struct stat status{};
  while (::stat(existing.c_str(), &status) != 0 && existing.has_relative_path()) existing = existing.parent_path();
  identity = status.st_dev;
  std::error_code unknown;
  const fs::space_info space = fs::space(existing, unknown);
  free_bytes = unknown ? 0 : static_cast<int64_t>(space.available);
  struct statfs system{};
  is_in_memory =
      ::statfs(existing.c_str(), &system) == 0 && (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

}  // namespace ckpt
