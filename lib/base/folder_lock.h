#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

#include "base/durable_file.h"

namespace ckpt {

/// Keeps other runs out of a folder while it lives. The kernel releases the lock when the process ends, however it
/// ends, so there is never a stale one to remove.
///
/// A lock does not survive `rm -rf`, and some file systems have none. So the holder also writes a name of its own into
/// the lock file, and checks before each write that it is still there. Of two runs, the later one keeps the folder.
class FolderLock {
 public:
  /// Creates the folder if need be, and the file `.lock` in it. InputError if another run holds the lock or the folder
  /// cannot be written. A warning if the file system has no locks.
  explicit FolderLock(std::filesystem::path folder);

  /// Writes this holder's name. Call it once the run is sure to go ahead.
  void claim();

  /// After `claim`, from any thread. False if the folder is gone, or if another run has locked or claimed what is in
  /// its place. A lock file that alone was removed is made again.
  bool is_still_held();

  /// RunError unless `is_still_held`.
  void require_still_held();

 private:
  bool lock_again();

  std::filesystem::path folder_;
  Descriptor open_folder_;  ///< Keeps its inode's number from going to a new folder of the same name.
  std::optional<Descriptor> lock_file_;
  std::string name_;
  std::mutex mutex_;
};

}  // namespace ckpt
