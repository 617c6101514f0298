#pragma once

#include "checkpoint/checkpoint.h"
#include "export/export_base.h"
#include "hub/model_files.h"

namespace ckpt {

/// What an export holds besides its weights and their config: the tokenizer, settings for generation and for prompts,
/// and a model card. `run` is the folder with its metrics, if it is known.
FileContents export_companions(const RunRecord& record, const std::filesystem::path& run, const Settings& settings,
                               const Model& model, ExportBase& base, bool adapter_alone);

/// What those need to know of the training rows.
RowFacts row_facts(const Dataset& rows, const ModelInputs& model);

}  // namespace ckpt
