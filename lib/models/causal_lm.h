#pragma once

#include "models/model_builder.h"

namespace ckpt {

/// What Llama and all its descendants have around their layers: the embedding, the last norm and the head, under the
/// same names and config keys.
class CausalLm {
 public:
  struct Defaults {
    int64_t vocab_size, width, position_limit;
    bool tied;
    int32_t padding_id = -1;
  };

  CausalLm(ModelRequest& request, const Defaults& defaults);

  /// Adds the first block, which gives each token's row times `scale`.
  BlockId embed(double scale = 1);

  std::string layer_prefix(int64_t layer) const;

  ModelBuilder::Module matrix(const std::string& name, int64_t outputs) const { return {name, outputs, deviation}; }

  Linear linear(const std::vector<ModelBuilder::Module>& modules, int64_t inputs, bool biased = false) {
    return builder.linear(modules, inputs, ModelBuilder::form_of(biased));
  }

  /// A layer's `mlp`, with `gate_proj`, `up_proj` and `down_proj`.
  Sublayer gated_mlp(const std::string& layer, const Normalization& norm, int64_t hidden, ops::Activation activation,
                     bool biased = false);

  /// Adds the last block. `class_name` is Transformers'.
  Model finish(BlockId stream, const Normalization& last_norm, const std::string& class_name, double soft_cap = 0);

  ModelBuilder builder;
  std::string prefix;  ///< Of all modules but the head.
  int64_t vocab_size, width, position_limit;
  int32_t padding_id;  ///< Negative for none.
  double deviation;

 private:
  ModelRequest& request_;
  bool tied_;
  Embedding tokens_;
};

/// `fallback`, unless the config has another or says null.
int32_t read_padding_id(const ModelConfig& config, int32_t fallback, int64_t vocab_size);

}  // namespace ckpt
