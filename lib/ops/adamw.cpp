#include "ops/adamw.h"

#include "ops/dispatch.h"
#include "ops/flat_gradients.h"

namespace ckpt::ops {
namespace {

kernels::FlatMoments flat(const at::Tensor& buffer) {
  const bool narrow = buffer.scalar_type() == at::kBFloat16;
  return {narrow ? pointer(buffer) : nullptr, narrow ? nullptr : pointer<float>(buffer)};
}

}  // namespace

void adamw_update(const FlatState& state, const kernels::AdamWRule& rule, const at::Tensor& norm, RandomKey rounding) {
  backend_of(norm.device()).count(&Work::tensor_bytes, static_cast<double>(3 * state.first_moments.nbytes()));
  run_on(norm.device(),
         kernels::AdamWUpdate{rule, flat_gradient(state.gradients), pointer<float>(norm), flat(state.values).fp32,
                              flat(state.values).bf16, pointer<int16_t>(state.remainders), flat(state.first_moments),
                              flat(state.second_moments), state.decaying_elements - state.first_element, rounding,
                              state.first_element});
}

}  // namespace ckpt::ops
