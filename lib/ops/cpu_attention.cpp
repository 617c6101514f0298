#include "ops/cpu_attention.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/kernels/cpu_attention.h"

namespace ckpt::ops {
namespace {

kernels::FloatHeadRows head_rows(const at::Tensor& heads) {
  TORCH_INTERNAL_ASSERT(heads.size(0) == 0 || heads[0].is_contiguous());
  return {pointer<float>(heads), heads.stride(0)};
}

kernels::CpuAttentionForward for_kernel(const twin::Attention& problem, const at::Tensor& out,
                                        const at::Tensor& log_sums) {
  const AttentionSpec& spec = problem.spec;
  return {.query = head_rows(problem.heads.query),
          .key = head_rows(problem.heads.key),
          .value = head_rows(problem.heads.value),
          .out = head_rows(out),
          .log_sums = pointer<float>(log_sums),
          .query_offsets = problem.query_offsets,
          .key_offsets = problem.key_offsets,
          .bias = pointer<float>(problem.bias),
          .bias_reach = problem.bias.defined() ? extent(problem.bias, 1) / 2 : 0,
          .heads = static_cast<int>(spec.heads),
          .heads_per_key = static_cast<int>(spec.heads / spec.key_heads),
          .head_size = extent(out, 2),
          .visible = spec.visible(),
          .scale = static_cast<float>(spec.scale),
          .soft_cap = static_cast<float>(spec.soft_cap),
          .dropout = problem.dropout};
}

int64_t count_chunks(std::span<const int32_t> offsets) {
  int64_t chunks = 0;
  for (size_t index = 1; index < offsets.size(); ++index) {
    chunks += ceil_div(offsets[index] - offsets[index - 1], kernels::kCpuAttentionChunk);
  }
  return chunks;
}

}  // namespace

void cpu_attention(const twin::Attention& problem, const at::Tensor& out, const at::Tensor& log_sums) {
  run_on_cpu(out.device(), for_kernel(problem, out, log_sums));
}

at::Tensor cpu_attention_backward(const twin::Attention& problem, const at::Tensor& out, const at::Tensor& log_sums,
                                  const at::Tensor& out_gradient, const twin::Heads& gradients, bool with_bias) {
  const at::Tensor& bias = problem.bias;
  const at::Tensor parts =
      with_bias ? bias.new_zeros({count_chunks(problem.query_offsets), bias.size(0), bias.size(1)}) : at::Tensor();
  const at::Tensor row_dots = at::empty_like(log_sums);
  run_on_cpu(out.device(), kernels::CpuAttentionBackward{for_kernel(problem, out, log_sums), head_rows(out_gradient),
                                                         head_rows(gradients.query), head_rows(gradients.key),
                                                         head_rows(gradients.value), pointer<float>(row_dots),
                                                         pointer<float>(parts)});
  return with_bias ? parts.sum(0) : at::Tensor();
}

}  // namespace ckpt::ops
