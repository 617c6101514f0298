#pragma once

#include "models/model_builder.h"

// Attention as a token mixer. Each function declares its KV cache for the block that will be added next.

namespace ckpt {

struct HeadNorms {
  Normalization of_queries, of_keys;
};

struct SelfAttention {
  Normalization norm;
  Linear query_key_value;
  Linear out;
  ops::AttentionSpec spec = {};
  int64_t head_size = 0;
  Side side = Side::kDecoder;
  std::optional<BlockId> bias = std::nullopt;  ///< Gives the result of ops::bias_by_distance.
  std::optional<BlockId> rope = std::nullopt;  ///< Gives the result of ops::rope_cos_sin.
  std::optional<HeadNorms> head_norms = std::nullopt;
};

Sublayer self_attention(ModelBuilder& builder, const SelfAttention& parts);

/// From the decoder's tokens to the encoder's.
struct CrossAttention {
  Normalization norm;
  Linear query;
  Linear key_value;
  Linear out;
  ops::AttentionSpec spec = {};
  int64_t head_size = 0;
  BlockId encoder = 0;  ///< Gives the encoder's output.
};

Sublayer cross_attention(ModelBuilder& builder, const CrossAttention& parts);

}  // namespace ckpt
