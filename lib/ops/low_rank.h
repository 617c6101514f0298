#pragma once

#include "ops/tape.h"

namespace ckpt::ops {

/// A LoRA adapter: it adds scale * dropout(input) * down^T * up^T to some columns of a projection's result.
struct LowRank {
  Weight down;  ///< [rank, inputs]
  Weight up;    ///< [columns, rank]
  int64_t first_column;
  double scale;
  Dropout dropout;

  bool trainable() const { return down.trainable() || up.trainable(); }

  void add_to(const at::Tensor& result, const at::Tensor& input) const;

  /// Writes its own gradients, and adds to the input's if that is defined. The narrow first product is repeated
  /// here, so an adapter keeps nothing of its own between the passes.
  void backward(const at::Tensor& result_gradient, const at::Tensor& input, const at::Tensor& input_gradient) const;
};

}  // namespace ckpt::ops
