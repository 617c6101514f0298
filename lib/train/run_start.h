#pragma once

#include <map>
#include <memory>

#include "base/folder_lock.h"
#include "checkpoint/checkpoint_folder.h"
#include "config/settings.h"

namespace ckpt {

/// The training command's arguments.
struct RunRequest {
  std::filesystem::path config;  ///< Empty to go by `resume`, or else by `overrides` alone.
  std::filesystem::path resume;
  std::vector<std::string> overrides;
  std::vector<std::string> allowed_changes;
  std::optional<int64_t> stop_after;

  /// Whether `allowed_changes` has a key that shapes the training rows.
  bool allows_other_rows() const;
};

/// Where a run begins.
struct RunStart {
  Settings settings;  ///< On a resume, with the recorded values in place of "auto".
  std::optional<Checkpoint> checkpoint;
  std::unique_ptr<FolderLock> lock;  ///< The leader holds it already if the output folder exists.
  std::vector<int64_t> saved_steps;  ///< Of the checkpoints that the leader found in the output folder.
  bool is_kept_on_cpu = false;       ///< The device is "auto", and the run has been on the CPU so far.

  const RunRecord* record() const { return checkpoint ? &checkpoint->record() : nullptr; }
};

/// Checkpoints in which a rank has met damage, by folder, with what it said.
using KnownDamage = std::map<std::filesystem::path, std::string>;

/// Finds the settings and the checkpoint to go on from, if any. InputError if going on would change the result in a
/// way that the request does not allow, or would mix two runs in one folder. A checkpoint's tensors are not read
/// here: they are verified as they are loaded.
RunStart find_start(const RunRequest& request, const KnownDamage& damage, Channel& ranks);

/// For a resume that has no step left. InputError for other rows or settings of training, which would be recorded for
/// the run and never used.
void refuse_unused_changes(const Checkpoint& checkpoint, const Settings& settings, const std::string& data_fingerprint);

/// What a launch needs to know before the run starts, with nothing locked or compared. It is the defaults if the
/// settings are faulty, which `find_start` reports, or come from a pipe, which can be read only once.
TrainSettings peek_at_training(const RunRequest& request);

}  // namespace ckpt
