#include "export/export_folder.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "base/durable_file.h"
#include "base/error.h"
#include "base/staged_folder.h"
#include "export/exported_config.h"
#include "weights/float_codec.h"
#include "weights/safetensors_format.h"
#include "weights/safetensors_writer.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

/// Consecutive tensors of the model that share a file.
struct Shard {
  size_t first_tensor = 0;
  std::vector<TensorSpec> tensors;
  int64_t bytes = 0;
};

std::vector<Shard> plan_shards(const ModelExport& model) {
  std::vector<Shard> shards(1);
  for (size_t i = 0; i < model.tensors.size(); ++i) {
    const int64_t bytes = model.tensors[i].elements() * bytes_per_element(model.type);
    const bool full = shards.back().bytes > 0 && shards.back().bytes + bytes > model.max_shard_bytes;
    if (full && !model.config_json.empty()) shards.push_back({i, {}, 0});
    shards.back().tensors.push_back(model.tensors[i]);
    shards.back().bytes += bytes;
  }
  return shards;
}

std::string shard_name(size_t index, size_t shards) {
  if (shards == 1) return kSingleWeightsFile;
  return concat("model-", std::setfill('0'), std::setw(5), index + 1, "-of-", std::setw(5), shards, ".safetensors");
}

void check_fits_fp16(const std::string& name, std::span<const float> values) {
  const auto large = std::ranges::find_if(
      values, [](float value) { return std::isfinite(value) && std::fabs(value) >= kFp16Overflow; });
  if (large != values.end()) {
    throw InputError("tensor ", name, " holds ", *large, ", which is too large for fp16; use --dtype bf16 or fp32");
  }
}

void write_weights(const ModelExport& model, const fs::path& folder) {
  const std::vector<Shard> shards = plan_shards(model);
  WeightMap weight_map;
  int64_t total_bytes = 0;
  for (size_t i = 0; i < shards.size(); ++i) {
    const Shard& shard = shards[i];
    const std::string name = model.config_json.empty() ? kAdapterWeightsFile : shard_name(i, shards.size());
    const auto fill = [&](size_t tensor, int64_t first, std::span<float> out) {
      model.source(shard.first_tensor + tensor, first, out);
      if (model.type == StoredType::kFp16) check_fits_fp16(shard.tensors[tensor].name, out);
    };
    write_safetensors(folder / name, shard.tensors, model.type, fill);
    for (const TensorSpec& tensor : shard.tensors) weight_map[tensor.name] = name;
    total_bytes += shard.bytes;
  }
  if (shards.size() > 1) write_file(folder / kWeightsIndexFile, encode_index(weight_map, total_bytes));
}

}  // namespace

void write_files(const FileContents& files, const fs::path& folder) {
  for (const auto& [name, content] : files) {
    make_folders((folder / name).parent_path());
    write_file(folder / name, content);
  }
}

void write_model_folder(const ModelExport& model, const fs::path& folder, bool replace) {
  // Links are followed, so that the folder is staged on the file system where it will stay.
  fs::path target = fs::weakly_canonical(fs::absolute(folder));
  if (!target.has_filename()) target = target.parent_path();
  if (fs::exists(target) && !fs::is_directory(target)) throw InputError(folder, " is a file; name a new folder");
  if (!replace && !list_folder(target).empty()) {
    throw InputError(folder, " is not empty; name a new folder, or remove this one first");
  }

  StagedFolder staged(target);
  write_files(model.files, staged.path());
  if (!model.config_json.empty()) {
    write_file(staged.path() / "config.json", exported_config(model.config_json, model.type));
  }
  write_weights(model, staged.path());
  staged.commit();
}

}  // namespace ckpt
