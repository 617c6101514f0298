#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hub/model_files.h"
#include "weights/tensor_spec.h"

namespace ckpt {

inline constexpr const char* kAdapterWeightsFile = "adapter_model.safetensors";

/// A Hugging Face model folder or a PEFT adapter, not yet written.
struct ModelExport {
  std::string config_json;  ///< Written as config.json, with its `dtype` set to `type`. Empty for an adapter.
  std::vector<TensorSpec> tensors;
  FloatSource source;
  StoredType type = StoredType::kFp32;
  FileContents files = {};                  ///< The tokenizer's files and the like.
  int64_t max_shard_bytes = 5'000'000'000;  ///< A larger model is split between tensors, and gets an index.
};

/// Durably, and with the folders that their names hold.
void write_files(const FileContents& files, const std::filesystem::path& folder);

/// Streams the model into a staged folder and renames that to `folder`, so it is whole or absent. A folder that is
/// already there is replaced only if `replace` is set; otherwise it must be empty (InputError). A weight that is too
/// large for fp16 is an InputError too, if that is the type.
void write_model_folder(const ModelExport& model, const std::filesystem::path& folder, bool replace);

}  // namespace ckpt
