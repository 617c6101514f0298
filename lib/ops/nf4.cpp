#include "ops/nf4.h"

#include "ops/dispatch.h"

namespace ckpt::ops {

void widen_nf4(const at::Tensor& out, const at::Tensor& blocks) {
  const auto widen_to = [&]<typename Element>(Element /*type*/) {
    run_on(out.device(), kernels::WidenNf4<Element>{pointer<kernels::Nf4Block>(blocks), pointer<Element>(out),
                                                    out.numel() / kernels::kNf4BlockElements});
  };
  // For the plan's estimate of the time, it costs about as much as making a tensor of half the size.
  backend_of(out.device()).count(&Work::tensor_bytes, static_cast<double>(out.nbytes()) / 2);
  out.scalar_type() == at::kFloat ? widen_to(0.0F) : widen_to(kernels::Bf16{});
}

}  // namespace ckpt::ops
