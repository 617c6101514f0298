#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "ops/attention_spec.h"
#include "ops/kernels/activation.h"
#include "ops/kernels/dropout.h"

/// Each fused op in plain ATen, for any device and floating type. A twin is its kernel's test reference, and runs
/// whatever no kernel covers. Like the kernels, twins compute in at least fp32 and round results once.
namespace ckpt::ops::twin {

/// bf16 becomes fp32; wider types stay as they are.
inline at::Tensor widened(const at::Tensor& tensor) {
  return tensor.scalar_type() == at::kBFloat16 ? tensor.to(at::kFloat) : tensor;
}

/// Turns each x into soft_cap * tanh(x / soft_cap), in place. A cap of 0 changes nothing.
inline const at::Tensor& apply_soft_cap(const at::Tensor& values, double soft_cap) {
  return soft_cap == 0 ? values : values.div_(soft_cap).tanh_().mul_(soft_cap);
}

/// The derivative of that, from its result. It is 0 for minus infinity, which masks a score.
inline at::Tensor soft_cap_slopes(const at::Tensor& capped, double soft_cap) {
  return capped.div(soft_cap).square_().neg_().add_(1).clamp_min_(0);
}

/// A widened tensor with the mask that the kernels would draw for it.
at::Tensor dropped(const at::Tensor& tensor, const kernels::Dropout& dropout);

/// `residual` may be undefined.
at::Tensor dropout_add(const at::Tensor& branch, const at::Tensor& residual, const kernels::Dropout& dropout);

struct Normed {
  at::Tensor normed;
  at::Tensor statistics;  ///< [rows, 2]
};

/// Layer norm, or RMS norm if `shift` is undefined.
Normed norm(const at::Tensor& input, const at::Tensor& gain, const at::Tensor& shift, double epsilon);

struct NormGradients {
  at::Tensor input, gain, shift;  ///< Widened.
};

NormGradients norm_backward(const at::Tensor& gradient, const at::Tensor& input, const at::Tensor& gain,
                            const at::Tensor& statistics, bool centred);

at::Tensor activation(const at::Tensor& input, kernels::Activation kind, bool gated, const kernels::Dropout& dropout);

at::Tensor activation_backward(const at::Tensor& gradient, const at::Tensor& input, kernels::Activation kind,
                               bool gated, const kernels::Dropout& dropout);

/// As kernels::Rotation.
at::Tensor rotate(const at::Tensor& rows, const at::Tensor& cos_sin, int64_t rotated_width, int64_t head_size,
                  bool backwards);

/// Each is [tokens, heads, head size]. Keys and values may have fewer heads, each shared by a run of query heads.
struct Heads {
  at::Tensor query, key, value;
};

struct Attention {
  Heads heads;
  std::span<const int32_t> query_offsets, key_offsets;
  at::Tensor bias;  ///< Optional [heads, distances]
  AttentionSpec spec;
  kernels::Dropout dropout;
};

/// Scores exist for a few hundred queries at a time, and only with the keys that those can see, so memory is linear in
/// length. Optional `log_sums` is as in kernels::AttentionForward.
void attention(const Attention& problem, const at::Tensor& out, const at::Tensor& log_sums);

/// A softmax that also covers keys outside a problem. Both are [heads, query tokens]; left empty, there are none.
struct SharedSoftmax {
  at::Tensor log_sums;
  at::Tensor row_dots;  ///< out . out_gradient
};

/// Fills `gradients`, and adds to `bias_gradient` if that is defined.
void attention_backward(const Attention& problem, const at::Tensor& out_gradient, const Heads& gradients,
                        const at::Tensor& bias_gradient, const SharedSoftmax& shared);

/// As kernels::CachedAttention. `heads` has one query a row, and the keys and values of all slots.
at::Tensor cached_attention(const Heads& heads, const at::Tensor& slots, const at::Tensor& lengths,
                            const at::Tensor& bias, const AttentionSpec& spec);

/// Adds row i of `rows` to row `indices[i]` of `table`, in the same order on every run.
void scatter_add(const at::Tensor& table, const at::Tensor& indices, const at::Tensor& rows);

/// As kernels::CrossEntropy.
void cross_entropy(const at::Tensor& logits, const at::Tensor& labels, int64_t classes, double smoothing,
                   double soft_cap, double gradient_scale, const at::Tensor& losses);

}  // namespace ckpt::ops::twin
