#pragma once

#include <ATen/core/Tensor.h>

// Every matrix product of a weight goes through here. Operands may be transposed views.

namespace ckpt::ops {

/// left * right, plus `bias` on each row if it is defined.
at::Tensor matrix_product(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias = {});

/// out = left * right
void write_product(at::Tensor out, const at::Tensor& left, const at::Tensor& right);

/// sums += left * right, where `sums` has the operands' type or is fp32. The product is not rounded first.
void add_product(at::Tensor sums, const at::Tensor& left, const at::Tensor& right);

}  // namespace ckpt::ops
