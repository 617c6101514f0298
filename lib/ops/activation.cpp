#include "ops/activation.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
namespace {

/// The forward pass, or the backward pass if `gradient` is defined.
at::Tensor compute(const at::Tensor& input, const at::Tensor& gradient, Activation kind, bool gated,
                   const Dropout& mask) {
  const int width = extent(input, 1) / (gated ? 2 : 1);
  const bool on_cpu_kernel = fused_on_cpu(input) && kind != Activation::kGelu;
  if (!(fused_on_gpu(input) || on_cpu_kernel) || width % kernels::kVectorWidth != 0) {
    return gradient.defined() ? twin::activation_backward(gradient, input, kind, gated, mask)
                              : twin::activation(input, kind, gated, mask);
  }
  at::Tensor out = input.new_empty({input.size(0), gradient.defined() ? input.size(1) : width});
  if (on_cpu_kernel) {
    run_on_cpu(out.device(), kernels::BasicActivationPass<float>{kind, gated, mask, floats(input), floats(gradient),
                                                                 floats(out), input.size(0), width});
  } else {
    run_on_gpu(out.device(), kernels::ActivationPass{kind, gated, mask, pointer(input), pointer(gradient), pointer(out),
                                                     input.size(0), width});
  }
  return out;
}

}  // namespace

Value activation(Tape& tape, const Value& input, Activation kind, bool gated, double dropout_rate) {
  const Dropout mask = tape.dropout(dropout_rate);
  const at::Tensor out = compute(input.data, {}, kind, gated, mask);
  // A plain ReLU's output is positive just where the gradient passes, and the next projection saves it anyway. So
  // the input need not be kept.
  const at::Tensor saved = kind == Activation::kRelu && !gated ? out : input.data;
  return tape.record(out, bool{input.node}, [=, node = input.node](Tape& backward, const at::Tensor& gradient) {
    backward.add_gradient(node, compute(saved, gradient, kind, gated, mask));
  });
}

}  // namespace ckpt::ops
