#include "train/model_source.h"

#include "base/error.h"
#include "models/family.h"
#include "models/initial_weights.h"

namespace ckpt {

ModelSource::ModelSource(const Settings& settings, const RunRecord* record)
    : settings_(settings.model), seed_(settings.train.seed) {
  if (record == nullptr) return;
  recorded_config_ = record->model_config_json;
  if (!record->base_commit.empty()) settings_.revision = record->base_commit;
}

Model ModelSource::describe() {
  if (!recorded_config_.empty() || settings_.from.empty()) return describe_with(nullptr);
  inputs();  // An unsupported model is refused before its weights are downloaded.
  return describe_with(weight_files().get());
}

ModelInputs ModelSource::inputs() {
  return describe_with(nullptr).inputs;
}

Model ModelSource::describe_with(const WeightFiles* files) {
  const auto config = [&]() -> ModelConfig {
    if (!recorded_config_.empty()) return {recorded_config_, "the checkpoint's model config"};
    if (settings_.from.empty()) return {settings_.architecture, "model.architecture"};
    if (const auto file = folder().find("config.json")) return ModelConfig::read(*file);
    throw InputError("model.from: ", folder().name(), " has no config.json; name a model saved by Transformers");
  };
  return describe_model({config(), settings_.dropout, files});
}

const Tokenizer* ModelSource::tokenizer() {
  if (tokenizer_) return tokenizer_->get();
  if (settings_.tokenizer.empty()) {
    return tokenizer_.emplace(settings_.from.empty() ? nullptr : Tokenizer::load(folder())).get();
  }
  auto loaded = Tokenizer::load(*ModelFolder::open(settings_.tokenizer, "main", "model.tokenizer"));
  if (!loaded) {
    throw InputError("model.tokenizer: ", settings_.tokenizer,
                     " has no tokenizer.json or spiece.model; name a model that has one");
  }
  return tokenizer_.emplace(std::move(loaded)).get();
}

FloatSource ModelSource::initial_weights(const Model& model) {
  if (settings_.from.empty()) return random_weights(model, seed_);
  return pretrained_weights(model, weight_files(), folder().name());
}

std::vector<std::filesystem::path> ModelSource::companion_files() {
  std::vector<std::filesystem::path> files;
  if (tokenizer() != nullptr) files = tokenizer()->files();
  if (settings_.from.empty()) return files;
  if (const auto defaults = folder().find("generation_config.json")) files.push_back(*defaults);
  return files;
}

std::string ModelSource::commit() {
  return settings_.from.empty() ? "" : folder().commit();
}

const ModelFolder& ModelSource::folder() {
  if (!folder_) folder_ = ModelFolder::open(settings_.from, settings_.revision, "model.from");
  return *folder_;
}

std::shared_ptr<const WeightFiles> ModelSource::weight_files() {
  if (!weight_files_) weight_files_ = std::make_shared<WeightFiles>(folder());
  return weight_files_;
}

}  // namespace ckpt
