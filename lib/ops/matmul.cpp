#include "ops/matmul.h"

#include <ATen/ATen.h>

#include "ops/twin/twins.h"

namespace ckpt::ops {

at::Tensor matrix_product(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias) {
  return bias.defined() ? at::addmm(bias, left, right) : at::mm(left, right);
}

void write_product(at::Tensor out, const at::Tensor& left, const at::Tensor& right) {
  at::mm_out(out, left, right);
}

void add_product(at::Tensor sums, const at::Tensor& left, const at::Tensor& right) {
  if (sums.is_cuda() && left.scalar_type() == at::kBFloat16) {
    at::addmm_out(sums, sums, left, right, at::kFloat);
  } else {
    sums.addmm_(twin::widened(left), twin::widened(right));
  }
}

}  // namespace ckpt::ops
