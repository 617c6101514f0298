#pragma once

#include "checkpoint/checkpoint.h"
#include "train/model_source.h"

namespace ckpt {

struct ExportOptions {
  StoredType type = StoredType::kFp32;
  bool merge_lora = false;  ///< Otherwise a LoRA run gives its adapter alone.
  bool replace = false;     ///< Whether a folder that is there may go.
};

/// Streams a Hugging Face folder from a checkpoint and, for frozen weights, its base model. Needs no GPU.
void export_model(const Checkpoint& checkpoint, const Settings& settings, ModelSource& base,
                  const std::filesystem::path& folder, const ExportOptions& options);

}  // namespace ckpt
