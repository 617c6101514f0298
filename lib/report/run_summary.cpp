#include "report/run_summary.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/durable_file.h"
#include "base/error.h"
#include "base/visible_text.h"
#include "report/metrics_lines.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFailureName = "error.txt";
constexpr const char* kLockName = ".lock";
constexpr const char* kSweepLogName = "log.txt";
constexpr const char* kSweepLockName = ".sweep-lock";

std::string best_metric_of(const Json& config) {
  const Json metric = config.value("eval", Json::object()).value("best_metric", Json());
  return metric.is_string() ? metric.get<std::string>() : "loss";
}

/// Folds a run's lines, in order, into its figures.
class Figures {
 public:
  explicit Figures(std::string best_metric) : best_metric_(std::move(best_metric)) {}

  void add(const Json& line) {
    for (const auto& [key, value] : line.items()) {
      if (key == "step" || key == "epoch" || key == "loss" || key.starts_with("eval_")) last_[key] = value;
      if (key == "peak_device_bytes" || key == "peak_host_bytes") peaks_[key] = std::max(peaks_[key], value);
    }
    if (line.contains("skipped")) ++skipped_steps_;
    tokens_ += figure_of(line, "tokens").value_or(0);
    seconds_ += figure_of(line, "step_seconds").value_or(0);
    const std::optional<double> value = figure_of(line, "eval_" + best_metric_);
    if (value && line["step"] > 0 && is_best(*value)) {
      best_ = {{"metric", best_metric_}, {"value", *value}, {"step", line["step"]}};
    }
  }

  void write_to(Json& summary) const {
    summary.update(last_);
    if (!best_.is_null()) summary["best"] = best_;
    if (skipped_steps_ > 0) summary["skipped_steps"] = skipped_steps_;
    if (seconds_ > 0) summary.update({{"train_seconds", seconds_}, {"tokens_per_second", tokens_ / seconds_}});
    summary.update(peaks_);
  }

 private:
  bool is_best(double value) const {
    const std::optional<double> best = figure_of(best_, "value");
    return !best || (best_metric_ == "loss" ? value < *best : value > *best);
  }

  std::string best_metric_;
  Json last_{{"step", 0}};
  Json peaks_ = Json::object();
  Json best_;
  int64_t skipped_steps_ = 0;
  double tokens_ = 0, seconds_ = 0;
};

/// Whether a FolderLock is held. Nothing is created, so this works on a folder that may only be read.
bool is_in_use(const fs::path& folder) {
  const Descriptor lock(::open((folder / kLockName).c_str(), O_RDONLY | O_CLOEXEC));
  return lock.number() >= 0 && ::flock(lock.number(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool is_finished(const fs::path& folder) {
  const Json summary = Json::parse(std::ifstream(folder / "summary.json"), nullptr, /*allow_exceptions=*/false);
  return summary.contains("status") && summary["status"] == "finished";
}

bool holds(const fs::path& folder, const char* name) {
  std::error_code unreadable;
  return fs::exists(folder / name, unreadable);
}

bool is_run(const fs::path& folder) {
  return std::ranges::any_of(std::array{kMetricsFileName, kFailureName, kLockName, kSweepLogName},
                             [&](const char* name) { return holds(folder, name); });
}

std::vector<fs::path> runs_inside(const fs::path& folder) {
  std::vector<fs::path> runs;
  for (const fs::path& child : list_folder(folder)) {
    if (holds(child, kSweepLockName)) {
      std::ranges::copy_if(list_folder(child), std::back_inserter(runs), is_run);
    } else if (is_run(child)) {
      runs.push_back(child);
    }
  }
  std::ranges::sort(runs, [](const fs::path& a, const fs::path& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return runs;
}

}  // namespace

Json recorded_config(const fs::path& folder) {
  const fs::path file = folder / "config.json";
  if (!fs::exists(file)) return Json::object();
  Json config = read_json_file(file);
  if (!config.is_object() || !config.value("eval", Json::object()).is_object()) {
    throw InputError(file, " is not a run's config; restore it, or leave that folder out");
  }
  return config;
}

Json summarize_run(const fs::path& folder) {
  Figures figures(best_metric_of(recorded_config(folder)));
  for_each_metrics_line(folder, [&](const Json& line) { figures.add(line); });
  Json summary{{"status", "finished"}};
  figures.write_to(summary);
  return summary;
}

std::vector<fs::path> runs_at(const fs::path& folder) {
  // Only metrics.jsonl settles it, since a folder of runs may well have a log.txt of its own.
  if (std::error_code unreadable; !holds(folder, kMetricsFileName) && fs::is_directory(folder, unreadable)) {
    if (std::vector<fs::path> runs = runs_inside(folder); !runs.empty()) return runs;
  }
  if (!is_run(folder)) {
    throw InputError(string_literal(folder.native()),
                     " holds no run; name a run's output_dir, or a folder of runs such as a sweep's");
  }
  return {folder};
}

Json describe_run(const fs::path& folder) {
  Json description = summarize_run(folder);
  if (is_in_use(folder)) {
    description["status"] = "running";
  } else if (!is_finished(folder)) {
    description["status"] = holds(folder, kFailureName) ? "failed" : "unfinished";
  }
  if (description["status"] == "failed") {
    const std::string message = read_text_file(folder / kFailureName);
    description["error"] = message.substr(0, message.find('\n'));
  }
  return description;
}

void record_failure(const fs::path& folder, const std::string& message) {
  write_file_atomically(folder / kFailureName, message + '\n');
}

void clear_failure(const fs::path& folder) {
  remove_tree(folder / kFailureName);
}

}  // namespace ckpt
