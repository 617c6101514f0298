#pragma once

#include "comm/ranks.h"
#include "config/settings.h"
#include "export/run_export.h"
#include "load/inference.h"
#include "source/model_source.h"

// The commands besides training. Results go to standard output.

namespace ckpt {

/// `settings` are those of `overrides`, which name the model and the rows too.
void init_command(const Settings& settings, const std::vector<std::string>& overrides,
                  const std::filesystem::path& file);

struct PlanRequest {
  std::optional<int> gpus;  ///< To plan for that many, whatever this machine has.
  std::optional<int> ranks;
  std::string card;  ///< The name of those GPUs; may be empty.
  bool as_json = false;
  std::optional<int> machines = std::nullopt;  ///< That have those GPUs between them.
};

void plan_command(Settings settings, const PlanRequest& request);

void check_command(Settings settings, bool as_json, Ranks& ranks);

/// kFailed if a kernel or an exchange is wrong, or if a machine cannot use its GPUs.
ExitCode doctor_command(bool as_json, Ranks& ranks);

void preview_command(const Settings& settings, int64_t rows, bool as_json);

struct EvalRequest {
  std::filesystem::path model;        ///< Empty for the config's own.
  std::filesystem::path predictions;  ///< Empty to put them in output_dir.

  /// Those of --set, if there is no config. The data keys that the model remembers then stand for one.
  std::optional<std::vector<std::string>> overrides_alone;
};

void eval_command(Settings settings, const EvalRequest& request, Ranks& ranks);

struct GenerateRequest {
  InferenceRequest inference;
  PromptFile input;
  int64_t batch_size = 32;
};

void generate_command(const GenerateRequest& request, Ranks& ranks);

void chat_command(const InferenceRequest& request, Ranks& ranks);

void export_command(const std::filesystem::path& checkpoint_or_run, const std::vector<std::string>& overrides,
                    const std::filesystem::path& folder, const ExportOptions& options);

void inspect_command(const std::filesystem::path& checkpoint_or_run, bool verify);

void report_command(const std::vector<std::filesystem::path>& runs, bool as_csv);

}  // namespace ckpt
