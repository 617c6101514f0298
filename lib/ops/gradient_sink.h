#pragma once

#include <functional>
#include <unordered_set>
#include <vector>

#include "ops/weight.h"

namespace ckpt::ops {

/// Makes a block's weight gradients right however often it uses each weight. Backward steps overwrite their gradients,
/// which saves zeroing and reading the flat buffer. So a weight's first use writes to that buffer, a later one writes
/// to a scratch tensor that is then added, and a weight with no use is zeroed.
class GradientSink {
 public:
  /// Gives the tensor that stands in for a weight's gradient, the same one each time.
  using Redirection = std::function<at::Tensor(const Weight&)>;

  /// Call before the first claim.
  void redirect(Redirection redirection) { redirection_ = std::move(redirection); }

  /// The weight, with the tensor that this backward step must overwrite in place of its gradient.
  Weight claim(const Weight& weight) {
    if (!weight.trainable()) return weight;
    const at::Tensor gradient = redirection_ ? redirection_(weight) : weight.gradient;
    if (written_.insert(weight.gradient.unsafeGetTensorImpl()).second) return {weight.value, gradient};
    additions_.push_back({gradient, gradient.new_empty(gradient.sizes())});
    return {weight.value, additions_.back().scratch};
  }

  /// Call after each backward step.
  void add_later_uses() {
    for (const Addition& addition : additions_) addition.sum.add_(addition.scratch);
    additions_.clear();
  }

  /// Call after the last, for each of the block's weights that is no table.
  void zero_if_unused(const Weight& weight) const {
    if (weight.trainable() && !written_.contains(weight.gradient.unsafeGetTensorImpl())) weight.gradient.zero_();
  }

 private:
  struct Addition {
    at::Tensor sum, scratch;
  };

  Redirection redirection_;
  std::unordered_set<const c10::TensorImpl*> written_;
  std::vector<Addition> additions_;
};

}  // namespace ckpt::ops
