#include "report/run_summary.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/durable_file.h"
#include "base/error.h"
#include "report/metrics_lines.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMetricsName = "metrics.jsonl";
constexpr const char* kFailureName = "error.txt";
constexpr const char* kLockName = ".lock";
constexpr const char* kSweepLogName = "log.txt";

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
  std::ifstream lines(folder / kMetricsName);
  for_each_metrics_line(lines, [&](const Json& line) { figures.add(line); });
  Json summary{{"status", "finished"}};
  figures.write_to(summary);
  return summary;
}

Json describe_run(const fs::path& folder) {
  const auto holds = [&](const char* name) {
    std::error_code unreadable;
    return fs::exists(folder / name, unreadable);
  };
  if (std::ranges::none_of(std::array{kMetricsName, kFailureName, kLockName, kSweepLogName}, holds)) {
    throw InputError(folder, " holds no run; name each run's output_dir, as in: ckpt-train report runs/*/");
  }
  Json description = summarize_run(folder);
  if (is_in_use(folder)) {
    description["status"] = "running";
  } else if (!is_finished(folder)) {
    description["status"] = holds(kFailureName) ? "failed" : "unfinished";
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
