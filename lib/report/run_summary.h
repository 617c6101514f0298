#pragma once

#include <filesystem>
#include <string>

#include "base/json_file.h"

namespace ckpt {

/// The content of summary.json for a run that has finished, from its metrics.jsonl and config.json. A figure that the
/// run has not logged is left out. "best" is by eval.best_metric, or else by loss; the earliest of equals wins, and
/// the evaluation before the first step does not compete.
Json summarize_run(const std::filesystem::path& folder);

/// The same figures for a run in any state. "status" is running, finished, failed (with "error") or unfinished.
/// InputError if the folder holds no run.
Json describe_run(const std::filesystem::path& folder);

/// The folder's config.json; an empty object if the run has not come as far as writing it.
Json recorded_config(const std::filesystem::path& folder);

/// A run shows as failed from `record_failure` until `clear_failure`.
void record_failure(const std::filesystem::path& folder, const std::string& message);
void clear_failure(const std::filesystem::path& folder);

}  // namespace ckpt
