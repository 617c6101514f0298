#pragma once

#include <span>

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
};

/// The adapters of one projection. Their products are so thin that passes over memory are all that they cost, so
/// those that see the same input take it in one product.
///
/// `narrow` is [tokens, all ranks side by side]: each adapter's scale * dropout(input) * down^T.
class Adapters {
 public:
  /// There is at least one, and they must outlive this.
  explicit Adapters(std::span<const LowRank> adapters) : adapters_(adapters) {}

  at::Tensor narrow(const at::Tensor& input) const;

  /// Returns `narrow`.
  at::Tensor add_to(const at::Tensor& result, const at::Tensor& input) const;

  /// Writes the adapters' gradients, and returns that of dropout(input) * down^T, laid out as `narrow` is.
  at::Tensor backward(const at::Tensor& result_gradient, const at::Tensor& input, const at::Tensor& narrow) const;

  void add_to_input_gradient(const at::Tensor& input_gradient, const at::Tensor& narrow_gradient) const;

 private:
  /// Whether none has dropout and all have one scale.
  bool share_input() const;

  /// [all ranks, inputs]
  at::Tensor stacked_downs() const;

  /// Each adapter's columns of a tensor that is laid out as `narrow` is.
  std::vector<at::Tensor> split(const at::Tensor& narrow) const;

  std::span<const LowRank> adapters_;
};

}  // namespace ckpt::ops
