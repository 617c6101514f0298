#pragma once

#include <vector>

#include "ops/low_rank.h"

namespace ckpt::ops {

/// The weights of a linear layer, and the work on them that does not depend on how its large products are taken.
struct Projection {
  /// Matrices [outputs, inputs] whose results stand side by side, such as query, key and value. They run as one
  /// product, with no copy if they are neighbours in their flat buffer.
  std::vector<Weight> matrices;
  std::vector<Weight> biases = {};  ///< None, or one for each matrix.
  bool transposed = false;          ///< The one matrix is [inputs, outputs], as GPT-2 stores it.
  std::vector<LowRank> adapters = {};

  /// The matrices one below the other, as they are stored.
  at::Tensor stacked_matrices() const;

  /// Undefined if there are none.
  at::Tensor stacked_biases() const;

  bool trains_matrix() const;
  bool trainable() const;

  /// With the gradients that one backward step must overwrite.
  Projection claimed_from(GradientSink& sink) const;

  /// Calls `write(gradient, first)` for each run of trainable matrices that can be written as one. `first` is the
  /// run's first output.
  void for_each_matrix_gradient(const std::function<void(const at::Tensor&, int64_t)>& write) const;

  /// Writes the gradients of biases and adapters, and returns the result of Adapters::backward, if there are any.
  /// `narrow` is undefined if a replay has skipped it.
  at::Tensor write_small_gradients(const at::Tensor& gradient, const at::Tensor& input, const at::Tensor& narrow) const;
};

}  // namespace ckpt::ops
