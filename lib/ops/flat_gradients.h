#pragma once

#include <ATen/core/Tensor.h>

#include "ops/kernels/flat_buffers.h"

namespace ckpt::ops {

/// A kernel's view of bf16 or fp32 gradients, whose last dimension is whole chunks.
kernels::FlatGradient flat_gradient(const at::Tensor& gradients);

/// Writes each chunk's sum of squares to fp32 `sums`.
void sum_chunk_squares(const at::Tensor& gradients, const at::Tensor& sums);

/// Adds the rows of `parts` in order to fp32 `sums`, or with `first`, to nothing.
void add_gradient_parts(const at::Tensor& sums, const at::Tensor& parts, bool first);

}  // namespace ckpt::ops
