#include "ops/low_rank.h"

#include <ATen/ATen.h>

#include "ops/dropout.h"
#include "ops/matmul.h"

namespace ckpt::ops {

void LowRank::add_to(const at::Tensor& result, const at::Tensor& input) const {
  const at::Tensor narrow = matrix_product(masked_sum(input, {}, dropout), down.value.t()).mul_(scale);
  add_product(result.narrow(1, first_column, up.value.size(0)), narrow, up.value.t());
}

void LowRank::backward(const at::Tensor& result_gradient, const at::Tensor& input,
                       const at::Tensor& input_gradient) const {
  const at::Tensor gradient = result_gradient.narrow(1, first_column, up.value.size(0));
  const at::Tensor kept = masked_sum(input, {}, dropout);
  const at::Tensor narrow_gradient = matrix_product(gradient, up.value).mul_(scale);
  if (up.trainable()) write_product(up.gradient, gradient.t(), matrix_product(kept, down.value.t()).mul_(scale));
  if (down.trainable()) write_product(down.gradient, narrow_gradient.t(), kept);
  if (!input_gradient.defined()) return;
  if (dropout.active()) {
    input_gradient.add_(masked_sum(matrix_product(narrow_gradient, down.value), {}, dropout));
  } else {
    add_product(input_gradient, narrow_gradient, down.value);
  }
}

}  // namespace ckpt::ops
