#pragma once

#include <limits>
#include <map>
#include <string>

#include "config/settings.h"

namespace ckpt {

/// Judges a run's weights by the losses in its metrics.jsonl. The weights after a step are sound if the next step's
/// loss was at most twice the run's first loss, or twice its median loss if that is higher.
class LossHistory {
 public:
  explicit LossHistory(const std::filesystem::path& output_dir);

  /// That limit; infinite while there is no finite loss.
  double limit() const { return limit_; }

  /// Whether the last finite loss was above that limit.
  bool has_blown_up() const;

  /// False too if the log does not tell.
  bool was_sound_after(int64_t step) const;

 private:
  std::map<int64_t, double> losses_;  ///< The finite ones, by step.
  double limit_ = std::numeric_limits<double>::infinity();
};

/// The remedy for a run that has diverged: a command that goes on from its newest sound checkpoint in a new folder, at
/// a third of the learning rate. `resumed_from` is the checkpoint that this process began with, if any, which may lie
/// in another folder.
std::string way_back(const Settings& settings, const LossHistory& history, const std::filesystem::path& resumed_from);

}  // namespace ckpt
