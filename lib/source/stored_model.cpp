#include "source/stored_model.h"

#include <algorithm>
#include <array>

#include "base/durable_file.h"
#include "base/error.h"
#include "base/staged_folder.h"
#include "export/carried_parts.h"
#include "tokenizer/saved_files.h"
#include "weights/torch_format.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfigFile = "config.json";
constexpr std::array kModelWeightFiles{kSingleWeightsFile, kWeightsIndexFile, kSingleTorchFile, kTorchIndexFile};

/// A run never changes its weights in place, so a link is as good as a copy, and takes no room.
void link_or_copy(const fs::path& from, const fs::path& to) {
  std::error_code not_linked;
  fs::create_hard_link(fs::canonical(from), to, not_linked);
  if (not_linked) copy_content(from, to);
}

}  // namespace

StoredModel::StoredModel(const std::string& source, const std::string& revision, const char* config_key)
    : config_key_(config_key), folder_(ModelFolder::open(source, revision, config_key)) {
  files_ = folder_;
}

StoredModel::StoredModel(const std::string& name, ModelExport exported)
    : exported_(std::move(exported)),
      weights_(std::make_shared<WeightFiles>(name, exported_->tensors, exported_->source)) {
  FileContents contents = exported_->files;
  if (!exported_->config_json.empty()) contents[kConfigFile] = exported_->config_json;
  files_ = std::make_shared<FilesInMemory>(name, std::move(contents));
}

fs::path StoredModel::folder() const {
  return is_written() && name().starts_with('/') ? name() : "";
}

bool StoredModel::is_adapter() const {
  const auto has = [&](const char* name) { return files_->has(name); };
  return has(kAdapterConfigFile) && (!has(kConfigFile) || std::ranges::none_of(kModelWeightFiles, has));
}

bool StoredModel::has_local_weights() const {
  return !is_written() || (!folder().empty() && holds_weights(folder()));
}

ModelConfig StoredModel::config() const {
  if (files_->has(kConfigFile)) return {files_->read(kConfigFile), files_->describe(kConfigFile)};
  throw InputError(config_key_, ": ", name(), " has no config.json; ",
                   is_adapter() ? "it is an adapter, which `ckpt-train export --merge-lora` makes a model of"
                                : "name a model saved by Transformers, an adapter, a run or a checkpoint");
}

ModelConfig StoredModel::adapter_config() const {
  return {files_->read(kAdapterConfigFile), files_->describe(kAdapterConfigFile)};
}

GenerationConfig StoredModel::generation_config() const {
  // Unlike `has`, `find` warns if it is offline and cannot tell whether the file exists.
  const bool exists = folder_ ? folder_->find(kGenerationConfigFile).has_value() : files_->has(kGenerationConfigFile);
  if (!exists) return {};
  return {files_->read(kGenerationConfigFile), files_->describe(kGenerationConfigFile)};
}

std::shared_ptr<const WeightFiles> StoredModel::weights() {
  if (!weights_) weights_ = std::make_shared<WeightFiles>(*folder_);
  return weights_;
}

std::shared_ptr<const WeightFiles> StoredModel::adapter_weights() const {
  if (!is_written()) return weights_;
  if (const auto file = folder_->find(kAdapterWeightsFile)) return std::make_shared<WeightFiles>(*file);
  throw InputError(config_key_, ": the adapter ", name(), " has no ", kAdapterWeightsFile, "; save it again with PEFT");
}

void StoredModel::copy_to(const fs::path& target, const FileContents& more) const {
  if (exported_) {
    ModelExport whole = *exported_;
    for (const auto& [name, content] : more) whole.files[name] = content;
    write_model_folder(whole, target, /*replace=*/true);
    return;
  }
  // Small files are written anew, since an editor may change them in place.
  FileContents small = saved_tokenizer_files(*files_, {}, nullptr);
  small.merge(processor_files(*files_));
  for (const char* name : {kConfigFile, kAdapterConfigFile, kGenerationConfigFile, kWeightsIndexFile}) {
    if (files_->has(name)) small[name] = files_->read(name);
  }
  if (small.contains(kAdapterConfigFile)) small[kAdapterConfigFile] = with_absolute_base(adapter_config());
  std::vector<std::string> weights{kSingleWeightsFile};
  if (const auto index = folder_->find(kWeightsIndexFile)) {
    for (const auto& [tensor, shard] : read_index(*index)) weights.push_back(shard);
  }
  StagedFolder staged(target);
  write_files(small, staged.path());
  write_files(more, staged.path());
  // Other programs write adapters too, perhaps in place.
  if (const auto file = folder_->find(kAdapterWeightsFile)) copy_content(*file, staged.path() / kAdapterWeightsFile);
  for (const std::string& name : weights) {
    const std::optional<fs::path> file = folder_->find(name);
    if (file && !fs::exists(staged.path() / name)) link_or_copy(*file, staged.path() / name);
  }
  staged.commit();
}

bool holds_weights(const fs::path& folder) {
  const auto has = [&](const char* name) { return fs::is_regular_file(folder / name); };
  return has(kAdapterWeightsFile) || std::ranges::any_of(kModelWeightFiles, has);
}

}  // namespace ckpt
