#pragma once

#include "models/model_builder.h"
#include "models/rotary_frequencies.h"

// Attention as a token mixer. Each function declares its KV cache for the block that will be added next.

namespace ckpt {

/// Adds a block that gives the result of ops::rope_cos_sin for that side's tokens.
BlockId rope_block(ModelBuilder& builder, const RotaryFrequencies& frequencies, Side side = Side::kDecoder);

/// Attention among the tokens of one side, from finished queries, keys and values. A decoder's has a KV cache.
class AttendWithin {
 public:
  AttendWithin(ModelBuilder& builder, const ops::AttentionSpec& spec, int64_t head_size, Side side = Side::kDecoder);

  /// The operands are those of ops::attention.
  ops::Value operator()(const BlockCall& call, const ops::Value& projected, const ops::Value& keys_and_values,
                        const ops::Value& bias = {}) const;

 private:
  ops::AttentionSpec spec_;
  int64_t head_size_;
  Side side_;
  std::optional<DecodingStateId> cache_;  ///< An encoder runs once, and so has none.
};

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
  std::optional<BlockId> rope = std::nullopt;  ///< From `rope_block`.
  std::optional<HeadNorms> head_norms = std::nullopt;
};

Sublayer self_attention(ModelBuilder& builder, const SelfAttention& parts);

/// One attention over the decoder's tokens and the output of the `encoder` block, as in T5Gemma 2. The same matrices
/// and norm make the keys and values of both, but only the decoder's are rotated. `parts` has three matrices and no
/// bias.
Sublayer merged_attention(ModelBuilder& builder, const SelfAttention& parts, BlockId encoder);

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
