#pragma once

#include <atomic>
#include <future>

#include "comm/ranks.h"
#include "load/run_inputs.h"
#include "train/run_folder.h"

namespace ckpt {

enum class AfterSave : uint8_t { kTrainOn, kStop, kFail };

/// Saves checkpoints on other threads, one at a time.
///
/// Weights and moments do not change until the optimizer step, so a save has the next forward and backward pass in
/// which to copy them to a snapshot, and any time after that to write it. With no room for a snapshot, it streams
/// from the live state, and the optimizer step waits for all of it.
class Checkpointer {
 public:
  /// All these must outlive it. Only the leader has a `folder`.
  Checkpointer(Trainer& trainer, const RunInputs& inputs, const Settings& settings, Ranks& ranks, RunFolder* folder,
               bool has_room_for_snapshot);

  /// If an error is unwinding the run, a save that is under way still gets to finish.
  ~Checkpointer();
  Checkpointer(const Checkpointer&) = delete;
  Checkpointer& operator=(const Checkpointer&) = delete;

  /// Allocates and pins the snapshot in the background, which takes seconds. Later calls do nothing.
  void get_ready();

  /// Waits for the save before. The folder's log is made durable before anything is committed. A run that is
  /// failing or skipping steps may have diverged, so it prunes nothing.
  void start(const RunRecord& record, AfterSave next);

  /// Returns when the state may change.
  void release_state();

  /// Throws the error of a save that has failed, as the others do; this one does not wait for a save under way.
  void check();
  void finish();

  /// How long the last finished save took; 0 before the first. It may differ between ranks.
  double last_save_seconds() const { return last_save_seconds_; }

 private:
  Trainer& trainer_;
  const RunInputs& inputs_;
  const Settings& settings_;
  Ranks& ranks_;
  RunFolder* folder_;
  bool has_room_for_snapshot_;
  std::shared_future<void> reserved_, copied_;
  std::future<void> written_;
  std::atomic<double> last_save_seconds_ = 0;
};

}  // namespace ckpt
