#include "train/run_folder.h"

#include <fstream>
#include <iomanip>
#include <nlohmann/json.hpp>

#include "base/durable_file.h"
#include "base/error.h"
#include "base/log.h"
#include "config/load.h"
#include "report/metrics_lines.h"
#include "report/run_summary.h"

namespace ckpt {
namespace {

constexpr const char* kMetricsName = "metrics.jsonl";
constexpr const char* kSummaryName = "summary.json";

/// Cuts metrics.jsonl back to the checkpoint, and returns what is left.
std::string keep_lines(const std::filesystem::path& file, const RunRecord* resumed) {
  std::ifstream input(file);
  std::string kept;
  for_each_metrics_line(input, [&](const Json& line) {
    if (resumed == nullptr || line["step"] > resumed->step) return;
    if (line["step"] < resumed->step || !resumed->evaluation_owed || !line.contains("eval_loss"))
      kept += line.dump() + '\n';
  });
  write_file_atomically(file, kept);
  return kept;
}

void write_predictions(const std::filesystem::path& folder, int64_t step, const std::string& lines) try {
  make_folders(folder);
  write_file_atomically(folder / concat("step-", std::setfill('0'), std::setw(6), step, ".jsonl"), lines);
} catch (const RunError& error) {
  log::warning(error.what(), "; training goes on");
}

}  // namespace

void RunFolder::require_usable(const std::filesystem::path& folder) {
  if (std::filesystem::exists(folder / kMetricsName) || std::filesystem::exists(folder / "checkpoints")) return;
  for (const char* name : {"config.json", "model", kSummaryName}) {
    if (!std::filesystem::exists(folder / name)) continue;
    throw InputError("output_dir: a run would overwrite ", folder / name,
                     ", which no run wrote; choose another folder");
  }
}

bool RunFolder::finished_at(const std::filesystem::path& folder, int64_t step) {
  const Json summary = Json::parse(std::ifstream(folder / kSummaryName), nullptr, /*allow_exceptions=*/false);
  return summary.contains("step") && summary["step"] == step && std::filesystem::exists(folder / "model");
}

RunFolder::RunFolder(const Settings& settings, const RunRecord* resumed, FolderLock& lock)
    : RunFolder(settings, keep_lines(settings.output_dir / kMetricsName, resumed), lock) {}

RunFolder::RunFolder(const Settings& settings, const std::string& kept_lines, FolderLock& lock)
    : folder_(settings.output_dir), lock_(lock), events_(folder_, kept_lines), metrics_(folder_ / kMetricsName) {
  write_file_atomically(folder_ / "config.json", settings_to_json(settings));
  remove_tree(folder_ / kSummaryName);
  clear_failure(folder_);
}

void RunFolder::record(const StepMetrics& metrics) {
  require_still_ours();
  Json line{{"step", metrics.step},
            {"epoch", metrics.epoch},
            {"loss", metrics.result.loss},
            {"grad_norm", metrics.result.grad_norm},
            {"learning_rate", metrics.learning_rate},
            {"tokens", metrics.result.tokens},
            {"label_tokens", metrics.result.label_tokens},
            {"step_seconds", metrics.seconds},
            {"peak_device_bytes", metrics.peak_device_bytes},
            {"peak_host_bytes", metrics.peak_host_bytes}};
  for (const auto& [name, value] : metrics.result.metrics) line[name] = value;
  if (!metrics.result.is_finite()) line.update({{"skipped", true}, {"rows", metrics.faulty_rows}});
  append(line);
}

void RunFolder::record(int64_t step, const Evaluation& evaluation) {
  require_still_ours();
  if (!evaluation.predictions.empty()) write_predictions(folder_ / "predictions", step, evaluation.predictions);
  Json line{{"step", step}};
  line.update(evaluation.figures());
  append(line);
}

void RunFolder::append(const Json& line) {
  metrics_.append(line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
  events_.add(line);
}

void RunFolder::sync() {
  require_still_ours();
  metrics_.sync();
}

void RunFolder::mark_finished(int64_t step) const {
  require_still_ours();
  Json summary = summarize_run(folder_);
  summary["step"] = step;  // A run that began in another folder may have logged nothing here.
  write_file_atomically(folder_ / kSummaryName, summary.dump(2) + '\n');
}

}  // namespace ckpt
