#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/durable_file.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/shell_words.h"
#include "base/visible_text.h"
#include "commands.h"
#include "device/backend.h"
#include "device/gpu/cards.h"
#include "init/draft_config.h"
#include "load/batch_limits.h"
#include "load/hardware.h"
#include "load/run_inputs.h"
#include "models/initial_weights.h"
#include "plan/planner.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

/// For rows at the length limits, so that the data need not be read again.
bool fits_without_offload(Settings settings, const Model& model, const TrainSettings& hardware, int ranks) try {
  settings.train.device = hardware.device;
  settings.train.precision = hardware.precision;
  settings.train.threads = hardware.threads;
  settings.memory.offload = Offload::kNone;
  settings.memory.offload_activations = false;
  settings.train.batch_size = std::min(settings.train.batch_size, limits::kMostBatchRows);
  const c10::Device device = hardware.device == DeviceChoice::kCuda ? first_gpu() : c10::Device(c10::kCPU);
  backend_of(device).prepare(1);
  Job job{&model, trainable_parameters(model, {}), settings, ranks};
  job.training = within_batch(length_limits(settings.data, model.inputs), settings.train);
  require_plannable_batches(job, /*has_rows=*/false);
  choose_plan(job, find_budgets(settings, device, ranks, ranks));
  return true;
} catch (const MemoryError&) {
  return false;
} catch (const InputError&) {
  return false;  // Such limits may well do for the real rows, so the config is still written.
}

}  // namespace

void init_command(const Settings& settings, const std::vector<std::string>& overrides, const fs::path& file) {
  if (fs::exists(fs::symlink_status(file))) throw InputError(file, " exists; name a new file with --to, or remove it");
  ModelSource source(settings);
  const Model model = source.describe_from_config();
  TrainSettings hardware = settings.train;
  const int ranks = std::max(1, hardware.device == DeviceChoice::kCpu ? 0 : gpu_count());
  resolve_hardware(hardware, ranks);

  const InitResult draft =
      draft_config({.settings = settings,
                    .overrides = overrides,
                    .config_file = file,
                    .model = model.inputs,
                    .tokenizer = source.tokenizer(),
                    .parameters = model.elements(std::vector(model.parameters.size(), true)),
                    .model_type = Json::parse(model.config_json)["model_type"],
                    .uses_gpu = hardware.device == DeviceChoice::kCuda,
                    .fits = [&](const Settings& full) { return fits_without_offload(full, model, hardware, ranks); }});
  const DataSettings& data = draft.settings.data;
  if (data.target_field != DataSettings().target_field && data.target_template.empty()) {
    log::info("prompts come from ",
              string_literal(data.source_template.empty() ? data.source_field : data.source_template),
              ", and answers from ", string_literal(data.target_field));
  }
  for (const std::string& line : draft.summary) log::info(line);
  for (const std::string& line : draft.warnings) log::warning(line);
  make_folders(fs::absolute(file).parent_path());
  write_file_atomically(fs::absolute(file), draft.text);

  const std::string run = shell_path(draft.settings.output_dir);
  std::cout << "Wrote " << shell_path(file) << ". Train, and then try the result:\n"
            << "  ckpt-train --config " << shell_path(file) << '\n'
            << (model.inputs.encoder_decoder ? "  ckpt-train generate --input - --model "
                                             : "  ckpt-train chat --model ")
            << run << '\n';
}

}  // namespace ckpt
