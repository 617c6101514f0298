#pragma once

#include <filesystem>

namespace ckpt {

/// A folder that is filled under a hidden name beside its target and then appears whole. If it is never committed
/// it is removed; if the process is killed, the next StagedFolder for that target removes it.
class StagedFolder {
 public:
  explicit StagedFolder(const std::filesystem::path& target);
  ~StagedFolder();
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;

  /// Where to write. Each file must be synced before `commit`.
  const std::filesystem::path& path() const { return path_; }

  /// Durably takes the target's name. A folder that has that name is discarded first.
  void commit();

 private:
  StagedFolder(std::filesystem::path target, std::filesystem::path path);

  std::filesystem::path target_;
  std::filesystem::path path_;
};

/// Removes what a killed process may have left of a StagedFolder or a `discard_folder` for that target.
void remove_staged(const std::filesystem::path& target);

/// Hides a folder and then removes it, so that it is never seen half removed.
void discard_folder(const std::filesystem::path& folder);

}  // namespace ckpt
