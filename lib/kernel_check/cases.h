#pragma once

#include "kernel_check/op_case.h"
#include "ops/activation.h"
#include "ops/attention.h"

// A case of each op that has a kernel, at sizes that the caller chooses.

namespace ckpt::kernel_check {

ops::Sequences sequences_of(const std::vector<int32_t>& lengths, c10::Device device);

OpCase activation_case(int64_t rows, int64_t width, ops::Activation kind, bool gated, double rate);
OpCase biased_linear_case(int64_t rows, int64_t inputs, int64_t outputs);
OpCase dropout_case(int64_t rows, int64_t width, bool residual);
OpCase embedding_case(int64_t tokens, int64_t width);
OpCase fp8_linear_case(int64_t rows, int64_t inputs, int64_t outputs, bool transposed);
OpCase loss_case(int64_t tokens, int64_t stride, int64_t classes, int64_t table_rows, double smoothing,
                 double soft_cap = 0);
OpCase norm_case(int64_t rows, int64_t width, bool centred, bool branch, bool unit_offset = false);
OpCase rotary_case(int64_t tokens, int64_t head_size, int64_t turned);

struct AttentionShape {
  static constexpr int64_t kHeads = 6;

  std::vector<int32_t> query_lengths;
  std::vector<int32_t> key_lengths = {};  ///< Empty for self-attention.
  int64_t head_size = 0;
  bool causal = false;
  int64_t flat_distance = 0;  ///< 0 for no bias.
  double dropout_rate = 0;
  bool portable = false;
  int64_t key_heads = kHeads;
  ops::Window window = {};
  double soft_cap = 0;
  bool merged = false;  ///< The queries see their own sequence and the other.
};

OpCase attention_case(const AttentionShape& shape);

/// Cached attention has no backward pass, so this runs it at once. The result is float64 on the CPU.
at::Tensor cached_attention_result(int64_t head_size, int64_t key_heads, double soft_cap, c10::Device device,
                                   at::ScalarType type);

}  // namespace ckpt::kernel_check
