#pragma once

#include <optional>
#include <vector>

#include "models/device_batch.h"
#include "models/model.h"
#include "ops/activation.h"
#include "ops/linear.h"
#include "ops/norm.h"

// The parts that families build blocks from. Each names its parameters, and finds their tensors when it is called.

namespace ckpt {

/// See ops::Projection.
struct Linear {
  struct LowRank {
    ParameterId down, up;
    int64_t first_column;
    double scale, dropout_rate;
  };

  std::vector<ParameterId> matrices;
  std::vector<ParameterId> biases;
  bool transposed = false;
  std::vector<LowRank> adapters;

  ops::Value operator()(const BlockCall& call, const ops::Value& input) const;
};

/// A table with a row for each token. Under LoRA it is frozen, and added tokens have rows of their own.
struct Embedding {
  ParameterId table = 0;
  std::optional<ParameterId> trained_rows = std::nullopt;
  std::vector<int32_t> trained_ids = {};

  /// What a block borrows to use it.
  std::vector<ParameterId> parameters() const;
  ops::ReplacedRows replaced_rows(const BlockCall& call) const;

  /// See ops::embedding.
  ops::Value operator()(const BlockCall& call, const at::Tensor& ids, int32_t padding_id = -1) const;
};

struct Normalization {
  ParameterId gain = 0;
  std::optional<ParameterId> shift;  ///< Layer norm has one, RMS norm does not.
  double epsilon = 0;

  ops::Norm weights(const BlockCall& call) const;

  /// See ops::add_and_norm.
  ops::NormedStream operator()(const BlockCall& call, const ops::Value& stream, const ops::Value& branch = {},
                               double dropout_rate = 0) const;
};

/// Which of the batch's sequences a layer works on.
using Side = DeviceTokens DeviceBatch::*;

/// What a self-attention layer's block has as its second input.
enum class Positions : uint8_t { kNothing, kBias, kRope };

struct AttentionLayer {
  Normalization norm;
  Linear project;  ///< To queries, keys and values; to queries alone if the next is set.
  std::optional<Linear> from_encoder = std::nullopt;  ///< From the block's last input to keys and values.
  std::optional<std::pair<Normalization, Normalization>> head_norms = std::nullopt;  ///< Of queries and of keys.
  Linear out;
  Side side = &DeviceBatch::decoder;
  Positions positions = Positions::kNothing;
  int64_t heads = 0, key_heads = 0, head_size = 0;
  double scale = 1;
  double dropout_rate = 0;

  /// All but the norm. A decoder's self-attention is causal.
  ops::Value operator()(const BlockCall& call, const ops::Value& input) const;
};

struct FeedForwardLayer {
  Normalization norm;
  Linear up;  ///< Gated if it has two matrices.
  Linear down;
  ops::Activation activation = ops::Activation::kRelu;
  double dropout_rate = 0;

  /// What `down` takes.
  ops::Value hidden(const BlockCall& call, const ops::Value& input) const;
};

/// Its first input is the residual stream.
struct TransformerLayer {
  AttentionLayer self_attention;
  std::optional<AttentionLayer> cross_attention;
  FeedForwardLayer feed_forward;
  double residual_dropout_rate;
  bool norms_come_last = false;  ///< As in BERT, where each normalises the stream itself.

  ops::Value operator()(const BlockCall& call) const;
};

/// From hidden states to the loss, or in generation to the logits.
struct HeadLayer {
  Embedding table;
  int64_t vocab_size;
  double input_scale = 1;
  std::optional<ParameterId> bias = std::nullopt;

  ops::Value operator()(const BlockCall& call, const ops::Value& hidden) const;
};

/// The last block of a model whose norms come first.
struct LossLayer {
  Normalization norm;
  double dropout_rate;
  HeadLayer head;

  ops::Value operator()(const BlockCall& call) const;
};

}  // namespace ckpt
