#pragma once

#include "ops/embedding.h"

namespace ckpt::ops {

struct Labels {
  at::Tensor positions;  ///< int32 [labels]: the tokens that are scored.
  at::Tensor ids;        ///< int32 [labels]
  double weight = 1;     ///< Of each label's loss in the step's objective: one over the step's count.
  double smoothing = 0;
};

struct Head {
  Weight table;  ///< [rows, width]. Rows from `classes` on are padding.
  int64_t classes;
  double input_scale = 1;
  Weight bias = {};        ///< Optional [classes], or [1, classes] if it is frozen.
  int64_t chunk_rows = 0;  ///< Labels scored at once; 0 to choose by the size of their logits.
  ReplacedRows replaced = {};
  double soft_cap = 0;  ///< Unless it is 0, a logit x becomes soft_cap * tanh(x / soft_cap).

  bool trainable() const { return table.trainable() || bias.trainable() || replaced.rows.trainable(); }
};

/// The summed cross-entropy of the labelled tokens, as a scalar of at least fp32.
///
/// Logits exist for one chunk of labels at a time and for no other token. Each chunk's gradients, those of
/// `labels.weight` times the loss, are taken while its logits are at hand, so no product is ever repeated. The
/// gradient that the backward pass later brings for the result is therefore not looked at.
Value head_and_loss(Tape& tape, const Value& hidden, const Head& head, const Labels& labels);

struct LossAndDerivatives {
  at::Tensor result;       ///< The loss, and whatever else the caller wants to keep with it.
  at::Tensor derivatives;  ///< [labels]: of the loss, by each label's cross-entropy.
};

/// Takes the cross-entropy of each label.
using LossFunction = std::function<LossAndDerivatives(const at::Tensor& label_losses)>;

/// The same for a loss that is any function of the labels' cross-entropies, in place of their sum.
///
/// The derivatives are known only after the last chunk. A frozen head scales its rows' gradients by them afterwards;
/// a head that trains computes its logits a second time.
Value head_and_loss(Tape& tape, const Value& hidden, const Head& head, const Labels& labels, const LossFunction& loss);

/// The cross-entropy of each label, as [labels] of at least fp32, with no backward pass.
at::Tensor label_losses(const at::Tensor& hidden, const Head& head, const Labels& labels);

/// The logits [positions, classes] of the tokens at int32 `positions`, with no backward pass.
at::Tensor logits_at(const at::Tensor& hidden, const Head& head, const at::Tensor& positions);

}  // namespace ckpt::ops
