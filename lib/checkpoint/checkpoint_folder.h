#pragma once

#include <functional>

#include "checkpoint/checkpoint.h"
#include "checkpoint/shard_writer.h"
#include "comm/channel.h"

namespace ckpt {

/// Throws an Error if the checkpoint will not do. By default, unless every byte verifies.
using CheckpointCheck = std::function<void(const Checkpoint&)>;

/// One rank's part in a save.
struct SaveRequest {
  RunRecord record;
  std::vector<TensorSpec> tensors;
  std::vector<TensorRange> fp32_ranges;  ///< Over all ranks, these and the next cover every tensor once.
  std::vector<TensorRange> bf16_ranges;
  FloatSource source;
  int64_t keep = 1;  ///< Besides the record's best.
  PageCache cache = PageCache::kUsed;
  std::function<void()> before_commit = [] {};  ///< On the leader. It may throw, to call the save off.
};

/// The `checkpoints` folder of one run.
class CheckpointFolder {
 public:
  /// Touches nothing.
  explicit CheckpointFolder(const std::filesystem::path& output_dir);

  std::filesystem::path path_of(int64_t step) const;

  /// Of the checkpoints that it holds, whole or not, from the newest.
  std::vector<int64_t> steps() const;

  /// The newest checkpoint that passes the check, with a warning for each damaged one that is passed over. Empty if
  /// the run has none; InputError if it has only damaged ones, since starting again must never be silent.
  std::optional<Checkpoint> newest_whole(const CheckpointCheck& check = &Checkpoint::verify) const;

  /// Removes what a killed save or prune left under a hidden name. A failure is only a warning.
  void remove_leftovers() const;

  /// InputError if there is something in the folder's place that a save could not write into.
  void require_writable() const;

  /// RunError unless the disk has room for one more checkpoint and the export, and a warning unless it has room
  /// for all that can exist at once. Offloaded state will take `scratch_bytes` of it. The folder need not exist.
  void require_room(int64_t checkpoint_bytes, int64_t most_at_once, int64_t export_bytes,
                    int64_t scratch_bytes = 0) const;

  /// Every rank streams its ranges into one staged folder. When all are durable, the leader commits it, and only then
  /// prunes. An I/O failure on any rank is a RunError on all, with every older checkpoint intact. Returns the
  /// checkpoint's folder. A damaged checkpoint of the same step is replaced. A whole one never is: with an equal
  /// record it stands for this save, and with another record it is a RunError.
  std::filesystem::path save(const SaveRequest& request, Channel& ranks) const;

 private:
  std::filesystem::path folder_;
};

/// The run folder that holds a checkpoint, wherever it has been moved; empty for one that was copied out of its run.
std::filesystem::path run_of(const Checkpoint& checkpoint);

/// What `--resume` and `export` are given: a checkpoint folder, a run's output folder or its `checkpoints` folder.
/// A named checkpoint is checked and never replaced by another; for a run, this is its newest whole one.
Checkpoint open_checkpoint_or_run(const std::filesystem::path& path,
                                  const CheckpointCheck& check = &Checkpoint::verify);

}  // namespace ckpt
