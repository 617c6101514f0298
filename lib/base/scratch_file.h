#pragma once

#include <functional>
#include <mutex>

#include "base/durable_file.h"
#include "base/error.h"

namespace ckpt {

/// The disk of a ScratchFile is full or failing. That says nothing of the files that were being read into it.
class ScratchError : public RunError {
 public:
  using RunError::RunError;
};

/// Disk space for data that no later process needs. The file has no name once it is open, so the system takes the space
/// back however the process ends. It goes past the page cache where the file system allows it.
///
/// A failure is a ScratchError that names the folder. Any number of threads may read and write ranges that do not
/// overlap.
class ScratchFile {
 public:
  static constexpr int64_t kPageBytes = OutputFile::kPageBytes;

  /// Makes the folder if need be.
  explicit ScratchFile(std::filesystem::path folder);

  /// Adds so many bytes of zeros, from the start of a page, and returns their offset. The disk sets them aside now.
  int64_t extend(int64_t bytes);

  // Transfers are whole pages. So these two go through `pages`, which starts on a page of memory and is at least as
  // long as the pages that the range touches.

  /// Returns the range, within `pages`.
  std::span<std::byte> read(int64_t offset, int64_t bytes, std::span<std::byte> pages) const;

  /// `fill` is given the range, within `pages`.
  void write(int64_t offset, int64_t bytes, std::span<std::byte> pages,
             const std::function<void(std::span<std::byte>)>& fill);

 private:
  [[noreturn]] void fail(const char* action, int cause) const;

  /// Calls pread or pwrite until all of `pages` is done.
  template <typename Call>
  void transfer(const char* action, Call call, int64_t offset, std::span<std::byte> pages) const;

  std::filesystem::path folder_;
  Descriptor descriptor_;
  int64_t size_ = 0;
  std::mutex shared_pages_;  ///< Held by a write that covers only part of a page.
};

/// Removes the empty files of processes that were killed just as they opened a ScratchFile in that folder.
void remove_scratch_leftovers(const std::filesystem::path& folder);

/// Of the disk on which a folder is, or would be made.
struct DiskInfo {
  explicit DiskInfo(const std::filesystem::path& folder);

  std::filesystem::path existing;  ///< The folder, or the nearest above it that exists.
  int64_t free_bytes = 0;
  uint64_t identity = 0;
  bool is_in_memory = false;  ///< As tmpfs is.
};

}  // namespace ckpt
