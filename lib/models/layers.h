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

struct Linear {
  std::vector<ParameterId> matrices;  ///< See ops::Projection.
  std::optional<ParameterId> bias = std::nullopt;
  bool transposed = false;

  ops::Value operator()(const BlockCall& call, const ops::Value& input) const;
};

struct Normalization {
  ParameterId gain;
  std::optional<ParameterId> shift;  ///< Layer norm has one, RMS norm does not.
  double epsilon;

  /// See ops::add_and_norm.
  ops::NormedStream operator()(const BlockCall& call, const ops::Value& stream, const ops::Value& branch = {},
                               double dropout_rate = 0) const;
};

/// Which of the batch's sequences a layer works on.
using Side = DeviceTokens DeviceBatch::*;

struct AttentionLayer {
  Normalization norm;
  Linear project;                      ///< To queries, keys and values; to queries alone if the next is set.
  std::optional<Linear> from_encoder;  ///< The encoder's output to keys and values.
  Linear out;
  int64_t heads;
  bool causal;
  double scale;
  double dropout_rate;
};

struct FeedForwardLayer {
  Normalization norm;
  Linear up;  ///< Gated if it has two matrices.
  Linear down;
  ops::Activation activation;
  double dropout_rate;
};

/// A pre-norm transformer layer. Its inputs are the residual stream; then the position bias, if `position_bias`;
/// then the encoder's output, if there is cross-attention.
struct TransformerLayer {
  Side side;
  bool position_bias;
  AttentionLayer self_attention;
  std::optional<AttentionLayer> cross_attention;
  FeedForwardLayer feed_forward;
  double residual_dropout_rate;

  ops::Value operator()(const BlockCall& call) const;
};

/// The last block: final norm, head and loss.
struct LossLayer {
  Normalization norm;
  double dropout_rate;
  ParameterId table;
  int64_t vocab_size;
  double input_scale;

  ops::Value operator()(const BlockCall& call) const;
};

}  // namespace ckpt
