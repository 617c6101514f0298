#include "ops/matmul.h"

#include <ATen/ATen.h>
#include <ATen/Config.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "ops/dispatch.h"
#include "ops/kernels/thin_product.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
namespace {

void count_flops(const at::Tensor& left, const at::Tensor& right) {
  backend_of(left.device()).count(&Work::flops, 2 * static_cast<double>(left.numel() * right.size(1)));
}

// On a CPU, the back end is chosen by shapes alone, so the same product always has the same bits.

bool is_fp32_on_cpu(const at::Tensor& left) {
  return !on_gpu(left) && left.scalar_type() == at::kFloat && left.is_contiguous();
}

bool is_thin(const at::Tensor& left, const at::Tensor& right) {
  constexpr int64_t kMostRows = 128;
  return is_fp32_on_cpu(left) && left.size(0) <= kMostRows && left.size(1) % kernels::kVectorWidth == 0 &&
         right.t().is_contiguous();
}

/// oneDNN is the faster of LibTorch's two back ends once a product pays for setting it up, but cannot write in place.
bool suits_onednn(const at::Tensor& left, const at::Tensor& right) {
  constexpr int64_t kFewestRows = 64;
  constexpr int64_t kFewestElements = 1 << 16;
  return AT_MKLDNN_ENABLED() && is_fp32_on_cpu(left) && left.size(0) >= kFewestRows && right.numel() >= kFewestElements;
}

at::Tensor onednn_product(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias) {
  count_flops(left, right);
  if (!backend_of(left.device()).computes()) {
    const at::Tensor repacked = at::empty_like(right);
    return at::mm(left, repacked);
  }
  static const c10::OperatorHandle linear =
      c10::Dispatcher::singleton().findSchemaOrThrow("mkldnn::_linear_pointwise", "");
  torch::jit::Stack stack{left,
                          right.t(),
                          bias.defined() ? c10::IValue(bias) : c10::IValue(),
                          "none",
                          c10::List<std::optional<at::Scalar>>(),
                          ""};
  linear.callBoxed(stack);
  return stack.back().toTensor();
}

}  // namespace

at::Tensor matrix_product(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias) {
  if (suits_onednn(left, right)) return onednn_product(left, right, bias);
  if (is_thin(left, right)) {
    const at::Tensor out = left.new_empty({left.size(0), right.size(1)});
    write_product(out, left, right);
    return bias.defined() ? out.add_(bias) : out;
  }
  count_flops(left, right);
  return bias.defined() ? at::addmm(bias, left, right) : at::mm(left, right);
}

void write_product(at::Tensor out, const at::Tensor& left, const at::Tensor& right) {
  count_flops(left, right);
  if (is_thin(left, right) && out.is_contiguous()) {
    run_on_cpu(out.device(), kernels::ThinProduct{pointer<float>(left), pointer<float>(right), pointer<float>(out),
                                                  out.size(0), out.size(1), left.size(1)});
  } else {
    at::mm_out(out, left, right);
  }
}

void add_product(at::Tensor sums, const at::Tensor& left, const at::Tensor& right) {
  count_flops(left, right);
  if (sums.scalar_type() == left.scalar_type()) {
    sums.addmm_(left, right);
  } else if (!on_gpu(sums)) {
    sums.addmm_(twin::widened(left), twin::widened(right));
  } else if (backend_of(sums.device()).computes()) {
    at::addmm_out(sums, sums, left, right, at::kFloat);
  }
}

}  // namespace ckpt::ops
