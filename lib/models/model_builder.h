#pragma once

#include <set>

#include "models/family.h"
#include "models/layers.h"

namespace ckpt {

/// Declares a family's parameters, each for the block that will be added next, and gives its projections their LoRA
/// adapters.
class ModelBuilder {
 public:
  /// The other names that weight files give a parameter.
  using Aliases = std::function<std::vector<std::string>(const std::string& name)>;

  explicit ModelBuilder(const ModelRequest& request, Aliases aliases = {})
      : request_(request), aliases_(std::move(aliases)) {}

  ParameterId parameter(const std::string& name, std::vector<int64_t> shape, Role role, Initial initial);

  /// One that the loss depends on and that is never trained.
  ParameterId buffer(const std::string& name, std::vector<int64_t> shape, Role role, Initial initial);

  /// Lets weight files hold the parameter under that other name too.
  void tie(ParameterId id, const std::string& name);

  /// One with a row for each token.
  ParameterId by_token(const std::string& name, std::vector<int64_t> shape, Role role, Initial initial);

  /// How PEFT must be told of a table's trained rows, where its module's name will not do.
  struct PeftView {
    std::vector<std::string> modules;
    std::vector<int32_t> more_ids;  ///< Trained beside the added tokens.
  };

  /// An embedding or a head: `module`.weight, and under LoRA the rows of added tokens.
  Embedding embedding(const std::string& module, int64_t vocab_size, int64_t width, Initial initial,
                      PeftView view = {});

  struct Module {
    std::string name;
    int64_t outputs;
    double deviation;
    bool quantizable = true;  ///< Whether Transformers gives it to bitsandbytes.
  };
  enum class Form : uint8_t { kPlain, kBiased, kBiasedTransposed };
  static Form form_of(bool biased) { return biased ? Form::kBiased : Form::kPlain; }

  /// Modules that read the same input, as one product. Only `adaptable` ones can be LoRA's targets.
  Linear linear(const std::vector<Module>& modules, int64_t inputs, Form form, bool adaptable = true);

  Normalization rms_norm(const std::string& module, int64_t width, double epsilon, double gain = 1);
  /// Its factor is 1 + its weight.
  Normalization offset_rms_norm(const std::string& module, int64_t width, double epsilon);
  Normalization layer_norm(const std::string& module, int64_t width, double epsilon);

  DecodingStateId decoding_state(DecodingState::Slots slots, int64_t width);

  BlockId block(Block block);

  /// Adds the last block, which gives the hidden states that the head reads.
  void last_block(Block block, const Head& head);

  Model& model() { return model_; }

  /// InputError if a LoRA target has named no projection.
  Model finish();

 private:
  bool is_target(const std::string& module);

  const ModelRequest& request_;
  Aliases aliases_;
  Model model_;
  std::set<std::string> matched_targets_;
  std::set<std::string> projection_names_;
};

}  // namespace ckpt
