#pragma once

#include "ops/twin/twins.h"

// The step from attention's tensors to the CPU's kernel. Tensors are as the twin takes them.

namespace ckpt::ops {

/// Fills `out` [query tokens, heads, head size] and `log_sums` [heads, query tokens].
void cpu_attention(const twin::Attention& problem, const at::Tensor& out, const at::Tensor& log_sums);

/// Fills `gradients`, and returns that of the bias if asked to. `out` and `log_sums` are those of the forward pass, or
/// of a softmax that also covers other keys.
at::Tensor cpu_attention_backward(const twin::Attention& problem, const at::Tensor& out, const at::Tensor& log_sums,
                                  const at::Tensor& out_gradient, const twin::Heads& gradients, bool with_bias);

}  // namespace ckpt::ops
