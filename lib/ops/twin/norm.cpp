#include <ATen/ATen.h>

#include "ops/twin/twins.h"

namespace ckpt::ops::twin {

Normed norm(const at::Tensor& input, const at::Tensor& gain, const at::Tensor& shift, double epsilon) {
  const at::Tensor wide = widened(input);
  const at::Tensor mean = shift.defined() ? wide.mean(1, true) : wide.new_zeros({wide.size(0), 1});
  const at::Tensor centred = shift.defined() ? wide - mean : wide;
  const at::Tensor inverse_deviation = centred.square().mean(1, true).add_(epsilon).rsqrt_();
  const at::Tensor normed = (centred * inverse_deviation).mul_(gain);
  if (shift.defined()) normed.add_(shift);
  return {normed.to(input.scalar_type()), at::cat({mean, inverse_deviation}, 1)};
}

NormGradients norm_backward(const at::Tensor& gradient, const at::Tensor& input, const at::Tensor& gain,
                            const at::Tensor& statistics, bool centred) {
  const at::Tensor wide_gradient = widened(gradient);
  const at::Tensor inverse_deviation = statistics.narrow(1, 1, 1);
  const at::Tensor unit = (widened(input) - statistics.narrow(1, 0, 1)).mul_(inverse_deviation);
  const at::Tensor pull = wide_gradient * gain;
  const at::Tensor along_unit = (pull * unit).mean(1, true);
  if (centred) pull.sub_(pull.mean(1, true));
  pull.addcmul_(unit, along_unit, -1).mul_(inverse_deviation);
  return {pull, unit.mul_(wide_gradient).sum(0), centred ? wide_gradient.sum(0) : at::Tensor()};
}

}  // namespace ckpt::ops::twin
