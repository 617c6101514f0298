#pragma once

#include <fstream>

#include "config/settings.h"
#include "train/trainer.h"

namespace ckpt {

/// One step's line in metrics.jsonl.
struct StepMetrics {
  int64_t step = 0;
  double epoch = 0;
  StepResult result;
  double learning_rate = 0;
  double seconds = 0;
  int64_t peak_device_bytes = 0;
};

/// The small files in `output_dir`: config.json, metrics.jsonl and summary.json.
class RunFolder {
 public:
  /// InputError if a run would overwrite files there that no run wrote.
  static void require_usable(const std::filesystem::path& folder);

  /// Whether the model of that step has been exported there.
  static bool finished_at(const std::filesystem::path& folder, int64_t step);

  /// Writes the config. Lines of steps after `resumed_step` are dropped, since those steps will run again; a fresh
  /// run drops all.
  RunFolder(const Settings& settings, std::optional<int64_t> resumed_step);

  void record(const StepMetrics& metrics);
  void record(int64_t step, const Evaluation& evaluation);

  /// Makes the lines so far durable. Call before a checkpoint, after which they are never written again.
  void sync() const;

  /// Call once the model is exported.
  void mark_finished(int64_t step) const;

 private:
  void append(const std::string& line);

  std::filesystem::path folder_;
  std::ofstream metrics_;
};

/// {"eval_loss": ..., "eval_label_tokens": ...}
std::string to_json(const Evaluation& evaluation);

}  // namespace ckpt
