#include "train/divergence.h"

#include <algorithm>
#include <iomanip>
#include <nlohmann/json.hpp>

#include "base/shell_words.h"
#include "checkpoint/checkpoint_folder.h"
#include "report/metrics_lines.h"
#include "train/run_start.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

fs::path unused_folder_beside(const fs::path& folder) {
  for (int number = 2;; ++number) {
    fs::path other = concat(fs::weakly_canonical(folder).string(), '-', number);
    if (!fs::exists(other)) return other;
  }
}

std::string a_third_of(const char* key, double value) {
  return concat(" --set ", key, '=', std::setprecision(2), value / 3, " --allow-change ", key);
}

std::optional<Checkpoint> first_sound(const std::vector<fs::path>& folders, const LossHistory& history) {
  for (const fs::path& folder : folders) {
    try {
      if (Checkpoint checkpoint(folder); history.was_sound_after(checkpoint.record().step)) return checkpoint;
    } catch (const InputError&) {
      continue;  // It is damaged or gone, and an older one will do.
    }
  }
  return std::nullopt;
}

}  // namespace

LossHistory::LossHistory(const fs::path& output_dir) {
  std::vector<double> in_order;
  for_each_metrics_line(output_dir, [&](const Json& line) {
    const std::optional<double> loss = figure_of(line, "loss");
    if (!loss) return;
    losses_[line["step"].get<int64_t>()] = *loss;
    in_order.push_back(*loss);
  });
  if (in_order.empty()) return;
  const double first = in_order.front();
  const auto median = in_order.begin() + (std::ssize(in_order) - 1) / 2;
  std::ranges::nth_element(in_order, median);
  limit_ = 2 * std::max(first, *median);
}

bool LossHistory::has_blown_up() const {
  return !losses_.empty() && losses_.rbegin()->second > limit_;
}

bool LossHistory::was_sound_after(int64_t step) const {
  const auto next = losses_.upper_bound(step);
  return next != losses_.end() && next->second <= limit_;
}

std::string way_back(const Settings& settings, const LossHistory& history, const fs::path& resumed_from) {
  const CheckpointFolder checkpoints(settings.output_dir);
  std::vector<fs::path> newest_first;
  for (const int64_t step : checkpoints.steps()) newest_first.push_back(checkpoints.path_of(step));
  if (!resumed_from.empty()) newest_first.push_back(resumed_from);
  const std::optional<Checkpoint> sound = first_sound(newest_first, history);
  if (!sound) {
    return "no checkpoint in output_dir is from before that, so start again in a new output_dir with a lower "
           "optimizer.learning_rate or a longer warm-up";
  }
  // The command takes its config from the checkpoint, whose rate may be above or below the one that diverged.
  const OptimizerSettings recorded = recorded_settings(*sound, {}).optimizer;
  const double rate = std::min(recorded.learning_rate, settings.optimizer.learning_rate);
  const double least_rate = std::min(recorded.min_learning_rate, rate);
  return concat("go back to step ", sound->record().step, " with a lower rate: ckpt-train --resume ",
                shell_path(sound->folder()), " --set ",
                shell_word("output_dir=" + unused_folder_beside(settings.output_dir).string()),
                a_third_of("optimizer.learning_rate", rate),
                least_rate > 0 ? a_third_of("optimizer.min_learning_rate", least_rate) : "");
}

}  // namespace ckpt
