#pragma once

#include <memory>

#include "base/folder_lock.h"
#include "checkpoint/checkpoint.h"
#include "config/settings.h"

namespace ckpt {

/// The training command's arguments.
struct RunRequest {
  std::filesystem::path config;  ///< At least one of this and `resume` is set.
  std::filesystem::path resume;
  std::vector<std::string> overrides;
  std::vector<std::string> allowed_changes;
  std::optional<int64_t> stop_after;
};

/// Where a run begins.
struct RunStart {
  Settings settings;  ///< On a resume, with the recorded values in place of "auto".
  std::optional<Checkpoint> checkpoint;
  std::unique_ptr<FolderLock> lock;  ///< Held already if the output folder exists.

  const RunRecord* record() const { return checkpoint ? &checkpoint->record() : nullptr; }
};

/// Finds the settings and the checkpoint to go on from, if any. InputError if going on would change the result in a
/// way that the request does not allow, or would mix two runs in one folder.
RunStart find_start(const RunRequest& request);

/// The settings that a checkpoint was made with.
Settings recorded_settings(const Checkpoint& checkpoint, const std::vector<std::string>& overrides);

}  // namespace ckpt
