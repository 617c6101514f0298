#pragma once

#include <optional>

#include "models/model.h"
#include "models/model_config.h"
#include "ops/kernels/activation.h"
#include "weights/weight_files.h"

namespace ckpt {

/// What a family describes its model from.
struct ModelRequest {
  ModelConfig config;
  std::optional<double> dropout;       ///< Overrides every rate.
  const WeightFiles* files = nullptr;  ///< If given, they have the last word on whether the head is tied.

  double dropout_rate(const char* key, double fallback) const {
    return dropout.value_or(config.dropout_rate(key, fallback));
  }

  /// Whether the head is the embedding, which goes by any of these names. Configs of models with a separate head
  /// often say that it is, so a stored head that differs unties it. The answer is written back to the config.
  bool settle_tied_head(const std::vector<std::string>& embedding_names);

  /// Reads one of Transformers' activation names, which came from that key.
  kernels::Activation activation(const std::string& name, const char* key) const;
};

inline constexpr const char* kHeadName = "lm_head.weight";

/// Chooses the family by `model_type`.
Model describe_model(ModelRequest request);

Model describe_t5(ModelRequest& request);
Model describe_gpt2(ModelRequest& request);

}  // namespace ckpt
