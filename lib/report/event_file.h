#pragma once

#include <filesystem>
#include <string>

#include "base/json_file.h"
#include "report/log_file.h"

namespace ckpt {

/// A run's curves for TensorBoard. The file only mirrors metrics.jsonl, so it is never synced.
class EventFile {
 public:
  /// Replaces the event file in `run_folder`/tensorboard with one of `kept_metrics_lines`, the text of metrics.jsonl.
  /// Wherever a crash comes, no step is there twice.
  EventFile(const std::filesystem::path& run_folder, const std::string& kept_metrics_lines);

  /// A step's line or an evaluation's.
  void add(const Json& metrics_line);

 private:
  LogFile file_;
};

}  // namespace ckpt
