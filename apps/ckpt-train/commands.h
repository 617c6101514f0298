#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/settings.h"
#include "weights/tensor_spec.h"

// The commands besides training. Results go to standard output.

namespace ckpt {

void preview_command(const Settings& settings, int64_t rows, bool as_json);

/// `model` is empty for the config's own.
void eval_command(Settings settings, const std::filesystem::path& model);

void export_command(const std::filesystem::path& checkpoint_or_run, const std::vector<std::string>& overrides,
                    const std::filesystem::path& folder, StoredType type);

void report_command(const std::vector<std::filesystem::path>& runs, bool as_csv);

}  // namespace ckpt
