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

  /// Adds the last block. `class_name` is Transformers'.
  Model finish(BlockId stream, const Normalization& last_norm, const std::string& class_name, double soft_cap = 0);

  ModelBuilder builder;
  std::string prefix;  ///< Of all modules but the head.
  int64_t vocab_size, width, position_limit;
  int32_t padding_id;  ///< Negative for none.
  double deviation;

 private:
  ModelConfig& config_;
  bool tied_;
  Embedding tokens_;
};

/// `fallback`, unless the config has another or says null.
int32_t read_padding_id(const ModelConfig& config, int32_t fallback, int64_t vocab_size);

}  // namespace ckpt
