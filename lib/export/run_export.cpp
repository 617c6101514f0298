#include "export/run_export.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "checkpoint/checkpoint_folder.h"
#include "checkpoint/run_weights.h"
#include "data/prompt_settings.h"
#include "device/threads.h"
#include "export/adapter_config.h"
#include "export/carried_parts.h"
#include "export/export_companions.h"
#include "models/initial_weights.h"
#include "tokenizer/saved_files.h"
#include "weights/piece_reader.h"

namespace ckpt {
namespace {

/// The tensors of an export, and the parameter that each is read from.
struct Selection {
  std::vector<TensorSpec> tensors;
  std::vector<ParameterId> ids;

  Selection(const Model& model, bool adapter_alone) {
    for (ParameterId id = 0; id < model.parameters.size(); ++id) {
      if ((model.parameters[id].stored == Stored::kAsAdapter) == adapter_alone) add(id, model.parameters[id].tensor);
    }
    if (!adapter_alone) return;
    for (const TrainedTokens& tokens : model.trained_tokens) {
      for (const std::string& module : std::span(tokens.modules).subspan(1)) {
        add(tokens.rows, {TrainedTokens::tensor_name(module), model.parameters[tokens.rows].tensor.shape});
      }
    }
  }

  void add(ParameterId id, const TensorSpec& tensor) {
    ids.push_back(id);
    tensors.push_back(tensor);
  }

  /// `weights` goes by ParameterId.
  ModelExport from(FloatSource weights) const {
    ModelExport exported;
    exported.tensors = tensors;
    exported.source = [by_tensor = ids, weights = std::move(weights)](size_t tensor, int64_t first,
                                                                      std::span<float> out) {
      weights(by_tensor[tensor], first, out);
    };
    return exported;
  }
};

void warn_of_rounding(const MergeLoss& loss) {
  if (loss.rounding > 0 && loss.update > 0) {
    log::warning("rounding changes the merged weights by ",
                 format_fixed(100 * std::sqrt(loss.rounding / loss.update), 1),
                 "% of what the adapter adds; --dtype fp32 avoids that");
  }
}

}  // namespace

ModelExport describe_export(const Checkpoint& checkpoint, const Settings& settings, ExportBase& base,
                            const ExportOptions& options, MergeLoss* loss) {
  const Model model = base.describe();
  if (options.merge_lora && model.adapters.empty())
    throw InputError("--merge-lora: this run has no adapter; leave it out");
  const bool adapter_alone = !model.adapters.empty() && !options.merge_lora;
  const std::vector<bool> trainable = trainable_parameters(model, settings.model.freeze);
  const Selection selection(model, adapter_alone);

  FloatSource frozen;
  if (std::ranges::any_of(selection.ids, [&](ParameterId id) { return !trainable[id]; })) {
    Channel alone;
    frozen = base.initial_weights(model);
    frozen_fingerprint(model, trainable, frozen, &checkpoint.record(), alone, reading_threads(available_threads(1, 1)));
  }
  const FloatSource weights = [trainable, frozen, trained = stored_weights(checkpoint, model)](
                                  ParameterId id, int64_t first, std::span<float> out) {
    (trainable[id] ? trained : frozen)(id, first, out);
  };
  ModelExport exported =
      selection.from(options.merge_lora ? merged_weights(model, weights, options.type, loss) : weights);
  exported.type = options.type;
  exported.files = export_companions(checkpoint.record(), run_of(checkpoint), settings, model, base, adapter_alone);
  if (adapter_alone) {
    exported.files[kAdapterConfigFile] =
        write_adapter_config(model, settings.model.lora.value(), base.base_name(), checkpoint.record().base_commit);
  } else {
    exported.config_json = model.config_json;
    add_carried_parts(model, base, exported);
  }
  return exported;
}

ModelExport describe_merged(ExportBase& adapted, StoredType type, MergeLoss* loss) {
  const Model model = adapted.describe();
  ModelExport exported =
      Selection(model, /*adapter_alone=*/false).from(merged_weights(model, adapted.initial_weights(model), type, loss));
  exported.type = type;
  exported.config_json = model.config_json;
  exported.files = saved_tokenizer_files(*adapted.tokenizer_files(), {}, nullptr);
  if (const GenerationConfig generation = adapted.generation_config(); !generation.origin.empty()) {
    exported.files[kGenerationConfigFile] = generation.text;
  }
  if (adapted.files()->has(kPromptSettingsFile)) {
    exported.files[kPromptSettingsFile] = adapted.files()->read(kPromptSettingsFile);
  }
  add_carried_parts(model, adapted, exported);
  return exported;
}

void export_model(const Checkpoint& checkpoint, const Settings& settings, ExportBase& base,
                  const std::filesystem::path& folder, const ExportOptions& options) {
  MergeLoss loss;
  const ModelExport exported = describe_export(checkpoint, settings, base, options, &loss);
  write_model_folder(exported, folder, options.replace);
  log::info("wrote the ", exported.config_json.empty() ? "adapter" : "model", " of step ", checkpoint.record().step,
            " to ", folder);
  warn_of_rounding(loss);
}

void export_merged(ExportBase& adapted, const std::filesystem::path& folder, StoredType type) {
  MergeLoss loss;
  write_model_folder(describe_merged(adapted, type, &loss), folder, /*replace=*/false);
  log::info("wrote the merged model to ", folder);
  warn_of_rounding(loss);
}

}  // namespace ckpt
