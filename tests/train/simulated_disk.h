#pragma once

#include <filesystem>
#include <list>

#include "base/durable_file.h"

namespace ckpt::testing {

/// Remembers what has been synced below a folder, by any process, and so what a power cut would leave of it.
class SimulatedDisk {
 public:
  /// All that is below `root` now counts as synced.
  SimulatedDisk(std::filesystem::path root, std::filesystem::path journal);

  void sync(const std::filesystem::path& path);

  enum class Loss : uint8_t {
    kNothing,   ///< Only the process died.
    kContents,  ///< Names reached the disk by themselves, ahead of the data.
    kContentsAndNames,
  };

  /// Writes what is left to a new folder.
  void recover(Loss loss, const std::filesystem::path& to);

 private:
  /// Where the journal keeps this file's content, or this folder's list.
  std::filesystem::path entry_of(const std::filesystem::path& path);
  static void recover_from_lists(const std::filesystem::path& entry, const std::filesystem::path& to);
  static void recover_file(const std::filesystem::path& entry, const std::filesystem::path& to);

  std::filesystem::path root_, journal_;
  std::list<Descriptor> seen_;  ///< Held open, so that no inode number is used again.
};

}  // namespace ckpt::testing
