#pragma once

#include <memory>

#include "checkpoint/checkpoint.h"
#include "config/settings.h"
#include "hub/model_folder.h"
#include "models/model.h"
#include "tokenizer/tokenizer.h"
#include "weights/weight_files.h"

namespace ckpt {

/// The model that a config names: its description, tokenizer and starting weights. Each part is fetched when first
/// asked for, so a preview downloads no weights and a resume needs the base model's only if some are frozen.
class ModelSource {
 public:
  /// With a checkpoint's record, the model is the one described there, and a Hub model stays at its commit.
  explicit ModelSource(const Settings& settings, const RunRecord* record = nullptr);

  Model describe();

  /// For code that needs only Model::inputs. Looks at no weight file.
  ModelInputs inputs();

  /// Null if the model has none.
  const Tokenizer* tokenizer();

  /// By ParameterId.
  FloatSource initial_weights(const Model& model);

  /// The files that an export carries along: the tokenizer's, and generation defaults.
  std::vector<std::filesystem::path> companion_files();

  /// Empty unless the model comes from the Hub.
  std::string commit();

 private:
  Model describe_with(const WeightFiles* files);
  const ModelFolder& folder();
  std::shared_ptr<const WeightFiles> weight_files();

  ModelSettings settings_;
  int64_t seed_;
  std::string recorded_config_;
  std::unique_ptr<ModelFolder> folder_;
  std::shared_ptr<const WeightFiles> weight_files_;
  std::optional<std::unique_ptr<Tokenizer>> tokenizer_;
};

}  // namespace ckpt
