#pragma once

#include <memory>

#include "export/adapter_config.h"
#include "export/export_folder.h"
#include "generate/generation_settings.h"
#include "hub/model_folder.h"
#include "models/model_config.h"
#include "weights/weight_files.h"

namespace ckpt {

/// A model or an adapter as Hugging Face stores it: in a folder, on the Hub, or as an export that is not written.
/// Weights are fetched when first asked for.
class StoredModel {
 public:
  /// `source` is an absolute folder or a Hub id. `config_key` names the setting in errors.
  StoredModel(const std::string& source, const std::string& revision, const char* config_key);

  /// The export's source must own all that it reads, and be safe on any thread.
  StoredModel(const std::string& name, ModelExport exported);

  const ModelFiles& files() const { return *files_; }

  /// The folder or the Hub id. For an export that is not written, what it comes from.
  std::string name() const { return files_->name(); }

  /// Empty unless it is a local folder.
  std::filesystem::path folder() const;

  /// Empty unless it is on the Hub.
  std::string commit() const { return folder_ ? folder_->commit() : ""; }

  bool is_written() const { return folder_ != nullptr; }

  /// Whether it has an adapter and no whole model's weights.
  bool is_adapter() const;

  /// Whether `weights` would find any, and download nothing.
  bool has_local_weights() const;

  ModelConfig config() const;
  ModelConfig adapter_config() const;
  GenerationConfig generation_config() const;
  std::shared_ptr<const WeightFiles> weights();
  std::shared_ptr<const WeightFiles> adapter_weights() const;

  /// Writes it, with `more` files, in place of whatever is at `target`. A model's weights on the same disk are
  /// hard links.
  void copy_to(const std::filesystem::path& target, const FileContents& more) const;

 private:
  const char* config_key_ = "model.from";
  std::shared_ptr<const ModelFiles> files_;
  std::shared_ptr<const ModelFolder> folder_;  ///< The same object as `files_`, unless the next is set.
  std::optional<ModelExport> exported_;
  std::shared_ptr<const WeightFiles> weights_;
};

/// Whether the folder itself has a model's or an adapter's weights.
bool holds_weights(const std::filesystem::path& folder);

}  // namespace ckpt
