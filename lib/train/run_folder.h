#pragma once

#include "base/folder_lock.h"
#include "config/settings.h"
#include "eval/evaluator.h"
#include "report/event_file.h"

namespace ckpt {

/// One step's line in metrics.jsonl.
struct StepMetrics {
  int64_t step = 0;
  double epoch = 0;
  StepResult result;
  double learning_rate = 0;
  double seconds = 0;
  int64_t peak_device_bytes = 0;  ///< Of the rank with the most, as is the next.
  int64_t peak_host_bytes = 0;
  std::vector<std::string> faulty_rows = {};  ///< As FILE:LINE, if the step was skipped.
};

/// The small files in `output_dir`, which only the leader writes. Once the run is under way, a failure to write a
/// log is only a warning.
class RunFolder {
 public:
  /// InputError if a run would overwrite files there that no run wrote.
  static void require_usable(const std::filesystem::path& folder);

  /// Whether the run was finished, and its model exported, at that step.
  static bool finished_at(const std::filesystem::path& folder, int64_t step);

  /// Writes the config. Lines that came after the `resumed` checkpoint are dropped, since they will come again; a
  /// fresh run drops all. The lock has been claimed, and outlives this.
  RunFolder(const Settings& settings, const RunRecord* resumed, FolderLock& lock);

  /// RunError if the folder is no longer this run's, as the methods below throw too.
  void require_still_ours() const { lock_.require_still_held(); }

  void record(const StepMetrics& metrics);
  void record(int64_t step, const Evaluation& evaluation);

  /// Makes the lines so far durable, from any thread. Call before a checkpoint, after which they are never written
  /// again.
  void sync();

  /// Call once the model is exported.
  void mark_finished(int64_t step) const;

 private:
  RunFolder(const Settings& settings, const std::string& kept_lines, FolderLock& lock);
  void append(const Json& line);

  std::filesystem::path folder_;
  FolderLock& lock_;
  EventFile events_;
  LogFile metrics_;
};

}  // namespace ckpt
