#include "ops/dropout.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
at::Tensor masked_sum(const at::Tensor& branch, const at::Tensor& residual, const Dropout& mask) {
  if (!mask.active() && !residual.defined()) return branch;
  if (fused_on_cpu(branch)) {
    at::Tensor out = at::empty_like(branch);
    run_on_cpu(out.device(),
               kernels::BasicDropoutAdd<float>{mask, floats(branch), floats(residual), floats(out), out.numel()});
    return out;
  }
  if (!fused_on_gpu(branch)) return twin::dropout_add(branch, residual, mask);
  at::Tensor out = at::empty_like(branch);
  run_on_gpu(out.device(), kernels::DropoutAdd{mask, pointer(branch), pointer(residual), pointer(out), out.numel()});
  return out;
}

Value dropout_add(Tape& tape, const Value& branch, const Value& residual, double rate) {
  const Dropout mask = tape.dropout(rate);
  auto step = [mask, branch_node = branch.node, residual_node = residual.node](Tape& backward,
                                                                               const at::Tensor& gradient) {
    backward.add_gradient(residual_node, gradient);
    if (branch_node) backward.add_gradient(branch_node, masked_sum(gradient, {}, mask));
  };
  return tape.record(tape.skips_results() ? at::Tensor() : masked_sum(branch.data, residual.data, mask),
                     branch.node || residual.node, step);
}

}  // namespace ckpt::ops
