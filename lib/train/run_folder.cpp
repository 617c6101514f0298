#include "train/run_folder.h"

#include <sys/resource.h>

#include <nlohmann/json.hpp>

#include "base/durable_file.h"
#include "base/error.h"
#include "base/json_file.h"
#include "config/load.h"

namespace ckpt {
namespace {

constexpr const char* kMetricsName = "metrics.jsonl";
constexpr const char* kSummaryName = "summary.json";

/// The file's whole lines up to those of `last_step`. A crash can leave a torn line, but only after them.
std::string lines_through(const std::filesystem::path& file, int64_t last_step) {
  std::ifstream input(file);
  std::string kept;
  for (std::string line; std::getline(input, line);) {
    const Json parsed = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (parsed.contains("step") && parsed["step"] <= last_step) kept += line + '\n';
  }
  return kept;
}

int64_t peak_host_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return int64_t{usage.ru_maxrss} * 1024;
}

Json figures_of(const Evaluation& evaluation) {
  return {{"eval_loss", evaluation.loss}, {"eval_label_tokens", evaluation.label_tokens}};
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

RunFolder::RunFolder(const Settings& settings, std::optional<int64_t> resumed_step) : folder_(settings.output_dir) {
  write_file_atomically(folder_ / kMetricsName, lines_through(folder_ / kMetricsName, resumed_step.value_or(-1)));
  write_file_atomically(folder_ / "config.json", settings_to_json(settings));
  remove_tree(folder_ / kSummaryName);
  metrics_.open(folder_ / kMetricsName, std::ios::app);
}

void RunFolder::record(const StepMetrics& metrics) {
  append(Json{{"step", metrics.step},
              {"epoch", metrics.epoch},
              {"loss", metrics.result.loss},
              {"grad_norm", metrics.result.grad_norm},
              {"learning_rate", metrics.learning_rate},
              {"tokens", metrics.result.tokens},
              {"label_tokens", metrics.result.label_tokens},
              {"step_seconds", metrics.seconds},
              {"peak_device_bytes", metrics.peak_device_bytes},
              {"peak_host_bytes", peak_host_bytes()}}
             .dump());
}

void RunFolder::record(int64_t step, const Evaluation& evaluation) {
  Json line{{"step", step}};
  line.update(figures_of(evaluation));
  append(line.dump());
}

void RunFolder::append(const std::string& line) {
  if (!(metrics_ << line + '\n' << std::flush)) {
    throw RunError("cannot write ", folder_ / kMetricsName, ": ", std::generic_category().message(errno));
  }
}

void RunFolder::sync() const {
  sync_path(folder_ / kMetricsName);
}

void RunFolder::mark_finished(int64_t step) const {
  write_file_atomically(folder_ / kSummaryName, Json{{"status", "finished"}, {"step", step}}.dump(2) + '\n');
}

std::string to_json(const Evaluation& evaluation) {
  return figures_of(evaluation).dump();
}

}  // namespace ckpt
