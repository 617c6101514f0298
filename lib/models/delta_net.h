#pragma once

#include "models/model_builder.h"

namespace ckpt {

/// Gated DeltaNet as a token mixer: a short convolution, the gated delta rule, and a gated norm of each head.
struct GatedDeltaNet {
  Normalization norm;
  Linear query_key_value;
  Linear out_gate;
  Linear gates;  ///< See ops::delta_rule.
  Linear out;
  ParameterId filter = 0;                               ///< See ops::causal_convolution.
  ops::Activation activation = ops::Activation::kSilu;  ///< After the convolution.
  ParameterId log_rate = 0, step_bias = 0;
  Normalization head_norm;
  int64_t key_heads = 0, value_heads = 0, key_size = 0, value_size = 0;
};

/// It declares what generation keeps for the block that will be added next.
Sublayer gated_delta_net(ModelBuilder& builder, const GatedDeltaNet& parts);

}  // namespace ckpt
