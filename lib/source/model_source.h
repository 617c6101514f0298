#pragma once

#include <memory>

#include "checkpoint/checkpoint.h"
#include "config/settings.h"
#include "export/export_base.h"
#include "source/start_copy.h"

namespace ckpt {

/// The model that a config names: its description, tokenizer and starting weights. Each part is fetched when first
/// asked for, so a preview downloads no weights and a resume needs the base model's only if some are frozen
/// or carried.
class ModelSource final : public ExportBase {
 public:
  /// With a checkpoint, the model is the one described there, and a Hub model stays at its commit.
  explicit ModelSource(const Settings& settings, const Checkpoint* checkpoint = nullptr);

  /// The result of training in place of the config's model: whatever `open_model` takes.
  ModelSource(const Settings& settings, const std::string& trained);

  Model describe() override;

  /// Looks at no weight file, and so takes the config's word for whether the head is tied.
  Model describe_from_config();

  /// Whether `describe` would find weights here, and so download nothing.
  bool has_local_weights() const;

  const Tokenizer* tokenizer() override;
  const ModelFiles* tokenizer_files() override;

  /// `format`, unless that is "auto" and a trained model carries another template than model.tokenizer does.
  ChatFormat trained_chat_format(const ChatFormat& format);

  /// By ParameterId. Those that no file holds are drawn from `seed`, or else from train.seed.
  FloatSource initial_weights(const Model& model, int64_t seed);
  FloatSource initial_weights(const Model& model) override { return initial_weights(model, seed_); }

  GenerationConfig generation_config() const override;
  const ModelFiles* files() const override;
  const ModelFiles* model_files() const override;
  std::shared_ptr<const WeightFiles> weight_files() override;
  std::string base_name() const override;

  /// Empty unless the model comes from the Hub; for two BERTs, both commits with a space between.
  std::string commit() const;

  /// What a run from this source must keep a copy of. It refers to this source.
  StartModels models_to_keep() const;

 private:
  ModelSource(ModelSettings settings, int64_t seed, Languages languages)
      : settings_(std::move(settings)), seed_(seed), languages_(std::move(languages)) {}

  void open_bases(const std::string& commits);
  void start_from(StoredModel model, const std::string& commit);
  void take_adapter(StoredModel adapter, const std::string& commits);
  bool can_go_on_with(ModelSource& adapted);
  std::vector<int32_t> added_token_ids();
  ModelConfig config();
  Model describe_with(const WeightFiles* files);

  ModelSettings settings_;
  int64_t seed_;
  Languages languages_;
  std::string recorded_config_;
  std::vector<StoredModel> bases_;  ///< None for an architecture; the encoder's first for two BERTs.
  std::optional<StoredModel> adapter_;
  std::vector<int32_t> adapter_token_ids_;  ///< The tokens whose rows that adapter holds.
  bool is_trained_ = false;                 ///< Whether it stands in place of the config's model.
  bool keeps_copies_ = false;
  std::shared_ptr<const ModelFolder> tokenizer_folder_;
  std::optional<std::shared_ptr<const Tokenizer>> tokenizer_;
};

}  // namespace ckpt
