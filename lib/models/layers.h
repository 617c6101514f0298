#pragma once

#include <optional>
#include <vector>

#include "models/block_call.h"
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
  bool unit_offset = false;  ///< See ops::Norm.

  ops::Norm weights(const BlockCall& call) const;

  /// See ops::add_and_norm.
  ops::NormedStream operator()(const BlockCall& call, const ops::Value& stream, const ops::Value& branch = {},
                               double dropout_rate = 0) const;

  /// See ops::norm_heads.
  ops::Value of_heads(const BlockCall& call, const ops::Value& heads) const;
};

/// A branch off the residual stream: a token mixer or a feed-forward part, with its norm and its projections.
struct Sublayer {
  std::optional<Normalization> norm;  ///< Without one, the body takes the stream as it is.
  std::function<ops::Value(const BlockCall&, const ops::Value& input)> body;  ///< Gives what `out` takes.
  Linear out;
  std::vector<BlockId> reads = {};                          ///< The blocks whose outputs the body asks for.
  std::optional<Normalization> branch_norm = std::nullopt;  ///< In a pre-norm layer: of what `out` gives, as in Gemma.
  std::optional<Linear> in = std::nullopt;                  ///< If there is one, the body takes its result.
  bool mixes_tokens =
      true;  ///< If not, the body reads nothing but its input and weights, and may get a tile of tokens.
};

struct FeedForward {
  Normalization norm;
  Linear up;
  Linear down;
  ops::Activation activation = ops::Activation::kRelu;
  double dropout_rate = 0;
  bool gated = up.matrices.size() == 2;  ///< The first half of what `up` gives is the gate.
};

Sublayer feed_forward(const FeedForward& parts);

/// The block that takes the residual `stream` through sublayers that each read a normalised copy of it, as in T5 and
/// GPT. `dropout_rate` is that of each branch.
Block pre_norm_layer(BlockId stream, const std::vector<Sublayer>& sublayers, double dropout_rate);

/// The same as in BERT, where each sublayer's norm comes last and normalises the stream itself.
Block post_norm_layer(BlockId stream, const std::vector<Sublayer>& sublayers, double dropout_rate);

/// The block that ends a stack of pre-norm layers.
Block final_norm(BlockId stream, const Normalization& norm, double dropout_rate);

/// The projection from hidden states to the vocabulary. An objective or generation decides what becomes of it.
struct Head {
  Embedding table;
  int64_t vocab_size;
  double input_scale = 1;
  std::optional<ParameterId> bias = std::nullopt;
  double soft_cap = 0;

  ops::Head operator()(const BlockCall& call) const;
};

}  // namespace ckpt
