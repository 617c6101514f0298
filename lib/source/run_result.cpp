#include "source/run_result.h"

#include "base/log.h"
#include "checkpoint/checkpoint_folder.h"
#include "checkpoint/manifest.h"
#include "data/prompt_settings.h"
#include "export/run_export.h"
#include "source/model_source.h"
#include "source/start_copy.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kKey = "model.from";

/// Other trainers leave checkpoints and metrics beside a model's weights, and that folder is a model.
bool is_run(const fs::path& folder) {
  return !holds_weights(folder) && (fs::is_directory(folder / "checkpoints") || fs::exists(folder / "metrics.jsonl"));
}

bool is_checkpoint(const fs::path& folder) {
  return !holds_weights(folder) && (fs::exists(folder / kManifestFile) || folder.filename() == "checkpoints");
}

/// Tensors are verified as they are read.
Checkpoint open_unverified(const fs::path& folder) {
  return open_checkpoint_or_run(folder, [](const Checkpoint& /*checkpoint*/) {});
}

StoredModel export_of(const Checkpoint& checkpoint) {
  log::info("using the weights of step ", checkpoint.record().step, ", from ", checkpoint.folder());
  const Settings settings = recorded_settings(checkpoint, {});
  ModelSource base(settings, &checkpoint);
  // An adapter over random weights or over two BERTs can name no base.
  const bool merges = settings.model.lora && base.base_name().empty();
  return {checkpoint.folder(), describe_export(checkpoint, settings, base, {.merge_lora = merges})};
}

/// An export may lack what a checkpoint knows: a base for its adapter, or how prompts were built.
bool stands_alone(const StoredModel& model) {
  return model.files().has(kPromptSettingsFile) &&
         (!model.is_adapter() || model.adapter_config().has("base_model_name_or_path"));
}

StoredModel result_of(const fs::path& run) {
  const bool is_finished = fs::exists(run / "summary.json");
  if (is_finished && holds_weights(run / "model")) {
    StoredModel model(run / "model", "", kKey);
    if (stands_alone(model) || !fs::is_directory(run / "checkpoints")) return model;
  }
  const Checkpoint newest = open_unverified(run);
  const std::optional<BestEvaluation>& best = newest.record().best;
  return export_of(is_finished && best ? Checkpoint(CheckpointFolder(run).path_of(best->step)) : newest);
}

}  // namespace

StoredModel open_model(const std::string& source, const std::string& revision) {
  if (source.starts_with('/') && is_run(source)) return result_of(source);
  if (source.starts_with('/') && is_checkpoint(source)) return export_of(open_unverified(source));
  return {source, revision, kKey};
}

std::optional<Checkpoint> checkpoint_behind(const fs::path& folder) {
  if (is_checkpoint(folder)) return open_unverified(folder);
  const fs::path whole = fs::canonical(folder);
  const fs::path run = whole.filename() == "model" && holds_weights(whole) ? whole.parent_path() : whole;
  if (!is_run(run) || CheckpointFolder(run).steps().empty()) return std::nullopt;
  return open_unverified(run);
}

bool belongs_to_a_run(const StoredModel& model) {
  if (!model.is_written()) return true;
  if (model.folder().empty()) return false;
  const fs::path folder = fs::canonical(model.folder());
  return is_start_copy(folder) || (folder.filename() == "model" && is_run(folder.parent_path()));
}

}  // namespace ckpt
