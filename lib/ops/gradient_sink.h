#pragma once

#include <unordered_set>
#include <vector>

#include "ops/weight.h"

namespace ckpt::ops {

/// Makes a block's weight gradients right however often it uses each weight. Backward steps overwrite their gradients,
/// which saves zeroing and reading the flat buffer. So a weight's first use writes to that buffer, a later one writes
/// to a scratch tensor that is then added, and a weight with no use is zeroed.
class GradientSink {
 public:
  /// The weight, with the tensor that this backward step must overwrite in place of its gradient.
  Weight claim(const Weight& weight) {
    if (!weight.trainable() || written_.insert(weight.gradient.unsafeGetTensorImpl()).second) return weight;
    additions_.push_back({weight.gradient, weight.gradient.new_empty(weight.gradient.sizes())});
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

  std::unordered_set<const c10::TensorImpl*> written_;
  std::vector<Addition> additions_;
};

}  // namespace ckpt::ops
