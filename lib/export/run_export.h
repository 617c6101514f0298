#pragma once

#include "checkpoint/checkpoint.h"
#include "config/settings.h"
#include "export/adapter_weights.h"
#include "export/export_base.h"
#include "export/export_folder.h"

namespace ckpt {

struct ExportOptions {
  StoredType type = StoredType::kFp32;
  bool merge_lora = false;  ///< Otherwise a LoRA run gives its adapter alone.
  bool replace = false;     ///< Whether a folder that is there may go.
};

/// The Hugging Face folder for a checkpoint. Its source reads the checkpoint and, for frozen weights, the base model.
/// `loss`, unless it is null, must outlive it.
ModelExport describe_export(const Checkpoint& checkpoint, const Settings& settings, ExportBase& base,
                            const ExportOptions& options, MergeLoss* loss = nullptr);

/// The whole model for a source that has an adapter.
ModelExport describe_merged(ExportBase& adapted, StoredType type = StoredType::kFp32, MergeLoss* loss = nullptr);

/// Streams a checkpoint's export into a folder. Needs no GPU.
void export_model(const Checkpoint& checkpoint, const Settings& settings, ExportBase& base,
                  const std::filesystem::path& folder, const ExportOptions& options);

/// The same for a source that has an adapter, with no run behind it and so with no model card.
void export_merged(ExportBase& adapted, const std::filesystem::path& folder, StoredType type);

}  // namespace ckpt
