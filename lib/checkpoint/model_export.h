#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "weights/tensor_spec.h"

namespace ckpt {

inline constexpr const char* kAdapterWeightsFile = "adapter_model.safetensors";

/// A Hugging Face model folder or a PEFT adapter, not yet written.
struct ModelExport {
  std::string config_json;  ///< Written as config.json, with its `dtype` set to `type`. Empty for an adapter.
  std::vector<TensorSpec> tensors;
  FloatSource source;
  StoredType type = StoredType::kFp32;
  std::vector<std::filesystem::path> extra_files;  ///< Tokenizer files and the like, copied under their own names.
  std::map<std::string, std::string> written_files =
      {};                                   ///< By name. They take the place of `extra_files` of that name.
  int64_t max_shard_bytes = 5'000'000'000;  ///< A larger model is split between tensors, and gets an index.
};

/// Streams the model into a staged folder and renames that to `folder`, so it is whole or absent. A folder that is
/// already there is replaced only if `replace` is set; otherwise it must be empty (InputError). A weight that is too
/// large for fp16 is an InputError too, if that is the type.
void write_model_folder(const ModelExport& model, const std::filesystem::path& folder, bool replace);

}  // namespace ckpt
