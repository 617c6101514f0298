#include "ops/adamw.h"

#include "ops/dispatch.h"

namespace ckpt::ops {
namespace {

kernels::FlatMoments flat(const at::Tensor& buffer) {
  const bool narrow = buffer.scalar_type() == at::kBFloat16;
  return {narrow ? pointer(buffer) : nullptr, narrow ? nullptr : pointer<float>(buffer)};
}

kernels::FlatGradient flat_gradient(const at::Tensor& gradients) {
  return {flat(gradients).bf16, flat(gradients).fp32, gradients.size(-1) / kernels::kChunkElements};
}

}  // namespace

void sum_chunk_squares(const at::Tensor& gradients, const at::Tensor& sums) {
  run_on(gradients.device(), kernels::ChunkSquares{flat_gradient(gradients), pointer<float>(sums)});
}

void add_gradient_parts(const at::Tensor& sums, const at::Tensor& parts, bool first) {
  backend_of(sums.device()).count(&Work::tensor_bytes, static_cast<double>(sums.nbytes()));
  run_on(sums.device(),
         kernels::GradientSum{flat_gradient(parts), extent(parts, 0), parts.stride(0), pointer<float>(sums), first});
}

void adamw_update(const FlatState& state, const kernels::AdamWRule& rule, const at::Tensor& norm, RandomKey rounding) {
  backend_of(norm.device()).count(&Work::tensor_bytes, static_cast<double>(3 * state.first_moments.nbytes()));
  run_on(norm.device(),
         kernels::AdamWUpdate{rule, flat_gradient(state.gradients), pointer<float>(norm), flat(state.values).fp32,
                              flat(state.values).bf16, pointer<int16_t>(state.remainders), flat(state.first_moments),
                              flat(state.second_moments), state.decaying_elements - state.first_element, rounding,
                              state.first_element});
}

}  // namespace ckpt::ops
