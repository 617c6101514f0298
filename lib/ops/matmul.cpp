#include "ops/matmul.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
namespace {

void count_flops(const at::Tensor& left, const at::Tensor& right) {
  Rehearsal::count(&Work::flops, 2 * static_cast<double>(left.numel() * right.size(1)));
}

}  // namespace

at::Tensor matrix_product(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias) {
  count_flops(left, right);
  return bias.defined() ? at::addmm(bias, left, right) : at::mm(left, right);
}

void write_product(at::Tensor out, const at::Tensor& left, const at::Tensor& right) {
  count_flops(left, right);
  at::mm_out(out, left, right);
}

void add_product(at::Tensor sums, const at::Tensor& left, const at::Tensor& right) {
  count_flops(left, right);
  if (sums.scalar_type() == left.scalar_type()) {
    sums.addmm_(left, right);
  } else if (!on_gpu(sums)) {
    sums.addmm_(twin::widened(left), twin::widened(right));
  } else if (!sums.is_meta()) {
    at::addmm_out(sums, sums, left, right, at::kFloat);
  }
}

}  // namespace ckpt::ops
