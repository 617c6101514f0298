#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/twin/twins.h"

namespace ckpt::ops::twin {
namespace {

using kernels::Activation;

const char* gelu_form(Activation kind) {
  return kind == Activation::kGeluTanh ? "tanh" : "none";
}

at::Tensor activate(const at::Tensor& input, Activation kind) {
  if (kind == Activation::kRelu) return input.clamp_min(0);
  if (kind == Activation::kSigmoid) return input.sigmoid();
  return kind == Activation::kSilu ? at::silu(input) : at::gelu(input, gelu_form(kind));
}

at::Tensor activate_backward(const at::Tensor& gradient, const at::Tensor& input, Activation kind) {
  if (kind == Activation::kRelu) return at::threshold_backward(gradient, input, 0);
  if (kind == Activation::kSilu) return at::silu_backward(gradient, input);
  if (kind == Activation::kSigmoid) return at::sigmoid_backward(gradient, input.sigmoid());
  return at::gelu_backward(gradient, input, gelu_form(kind));
}

}  // namespace

at::Tensor dropped(const at::Tensor& tensor, const kernels::Dropout& dropout) {
  at::Tensor wide = widened(tensor);
  if (!dropout.active()) return wide;
  const int64_t groups = ceil_div(tensor.numel(), kernels::kVectorWidth);
  const at::Tensor storage = at::empty({groups * kernels::kVectorWidth}, tensor.options().dtype(at::kFloat));
  run_on(tensor.device(), kernels::DropoutFactors{dropout, pointer<float>(storage), groups});
  return storage.narrow(0, 0, tensor.numel()).view(tensor.sizes()).to(wide.scalar_type()).mul_(wide);
}

at::Tensor dropout_add(const at::Tensor& branch, const at::Tensor& residual, const kernels::Dropout& dropout) {
  const at::Tensor kept = dropped(branch, dropout);
  return (residual.defined() ? kept + residual : kept).to(branch.scalar_type());
}

at::Tensor activation(const at::Tensor& input, Activation kind, bool gated, const kernels::Dropout& dropout) {
  const std::vector<at::Tensor> halves = widened(input).chunk(gated ? 2 : 1, 1);
  const at::Tensor result = activate(halves[0], kind);
  if (gated) result.mul_(halves[1]);
  return dropped(result, dropout).to(input.scalar_type());
}

at::Tensor activation_backward(const at::Tensor& gradient, const at::Tensor& input, Activation kind, bool gated,
                               const kernels::Dropout& dropout) {
  const at::Tensor kept = dropped(gradient, dropout);
  if (!gated) return activate_backward(kept, widened(input), kind).to(input.scalar_type());
  const std::vector<at::Tensor> halves = widened(input).chunk(2, 1);
  return at::cat({activate_backward(kept * halves[1], halves[0], kind), kept * activate(halves[0], kind)}, 1)
      .to(input.scalar_type());
}

at::Tensor rotate(const at::Tensor& rows, const at::Tensor& cos_sin, int64_t rotated_width, int64_t head_size,
                  bool backwards) {
  const auto halves = [&](const at::Tensor& of) {
    return of.narrow(1, 0, rotated_width).unflatten(1, {-1, head_size}).narrow(2, 0, cos_sin.size(1)).chunk(2, 2);
  };
  const std::vector<at::Tensor> from = halves(widened(rows));
  const std::vector<at::Tensor> by = cos_sin.unsqueeze(1).chunk(2, 2);
  at::Tensor out = rows.clone();
  const std::vector<at::Tensor> to = halves(out);
  to[0].copy_((from[0] * by[0]).addcmul_(from[1], by[1], backwards ? 1 : -1));
  to[1].copy_((from[1] * by[0]).addcmul_(from[0], by[1], backwards ? -1 : 1));
  return out;
}

}  // namespace ckpt::ops::twin
