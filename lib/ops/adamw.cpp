#include "ops/adamw.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"

namespace ckpt::ops {
namespace {

kernels::FlatGradient flat_gradient(const at::Tensor& gradients) {
  const bool narrow = gradients.scalar_type() == at::kBFloat16;
  return {narrow ? pointer(gradients) : nullptr, narrow ? nullptr : pointer<float>(gradients),
          gradients.numel() / kernels::kChunkElements};
}

}  // namespace

void sum_chunk_squares(const at::Tensor& gradients, const at::Tensor& sums) {
  run_on(gradients.device(), kernels::ChunkSquares{flat_gradient(gradients), pointer<float>(sums)});
}

void adamw_update(const FlatState& state, const kernels::AdamWRule& rule, const at::Tensor& norm) {
  const bool split = state.remainders.defined();
  run_on(norm.device(),
         kernels::AdamWUpdate{rule, flat_gradient(state.gradients), pointer<float>(norm),
                              split ? nullptr : pointer<float>(state.values), split ? pointer(state.values) : nullptr,
                              pointer<int16_t>(state.remainders), pointer<float>(state.first_moments),
                              pointer<float>(state.second_moments), state.decaying_elements});
}

void split_masters(const at::Tensor& masters, const at::Tensor& values, const at::Tensor& remainders) {
  const at::Tensor bits = masters.view(at::kInt);
  values.view(at::kShort).copy_(bits.add(0x8000).bitwise_right_shift_(16));
  if (remainders.defined()) remainders.copy_(bits);  // Narrowing keeps the low half.
}

at::Tensor join_masters(const at::Tensor& values, const at::Tensor& remainders) {
  return values.view(at::kShort).to(at::kInt).bitwise_left_shift_(16).add_(remainders).view(at::kFloat);
}

}  // namespace ckpt::ops
