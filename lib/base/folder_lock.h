#pragma once

#include <filesystem>

#include "base/durable_file.h"

namespace ckpt {

/// Keeps other runs out of a folder while it lives. The kernel releases the lock when the process ends, however it
/// ends, so there is never a stale one to remove.
class FolderLock {
 public:
  /// Creates the folder if need be, and the empty file `.lock` in it. InputError if another run holds the lock or
  /// the folder cannot be written.
  explicit FolderLock(const std::filesystem::path& folder);

 private:
  Descriptor descriptor_;
};

}  // namespace ckpt
