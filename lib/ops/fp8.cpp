#include "ops/fp8.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/matmul.h"

namespace ckpt::ops {
namespace {

at::ScalarType type_of(Fp8Format format) {
  return format == Fp8Format::kE4m3 ? at::kFloat8_e4m3fn : at::kFloat8_e5m2;
}

/// The twin of the two kernels. It fills what `copies` holds.
void round_with_twin(const at::Tensor& matrix, Fp8Format format, Fp8Copies& copies) {
  if (!copies.magnitudes.defined()) copies.magnitudes = matrix.amax().maximum(matrix.amin().neg_()).to(at::kFloat);
  const at::Tensor room = at::full_like(copies.magnitudes, kernels::largest_value(format)).div_(copies.magnitudes);
  const at::Tensor scale = room.clamp_max_(kernels::kLargestFp8Scale)
                               .view(at::kInt)
                               .bitwise_and_(int64_t{kernels::kExponentBits})
                               .view(at::kFloat);
  copies.plain.inverse_scale.fill_(1).div_(scale);
  const at::Tensor rounded = matrix.mul(scale).to(type_of(format));
  if (copies.plain.elements.defined()) copies.plain.elements = rounded;
  if (const at::Tensor& transposed = copies.transposed.elements; transposed.defined()) {
    transposed.view(at::kByte).zero_().narrow(1, 0, matrix.size(0)).copy_(rounded.view(at::kByte).t());
  }
}

void round_with_kernels(const at::Tensor& matrix, Fp8Format format, Fp8Copies& copies) {
  if (!copies.magnitudes.defined()) {
    copies.magnitudes = matrix.new_empty({kernels::kMagnitudeParts}, at::kFloat);
    run_on_gpu(matrix.device(),
               kernels::LargestMagnitudes{pointer(matrix), pointer<float>(copies.magnitudes), matrix.numel()});
  }
  run_on_gpu(matrix.device(),
             kernels::RoundToFp8{format, pointer(matrix), pointer<float>(copies.magnitudes),
                                 pointer<uint8_t>(copies.plain.elements), pointer<uint8_t>(copies.transposed.elements),
                                 pointer<float>(copies.plain.inverse_scale), extent(matrix, 0), extent(matrix, 1)});
}

}  // namespace

Fp8Copies to_fp8(const at::Tensor& matrix, Fp8Format format, Fp8Layouts layouts, const at::Tensor& magnitudes) {
  TORCH_INTERNAL_ASSERT(matrix.is_contiguous() && matrix.size(1) % kernels::kFp8Unit == 0);
  const at::Tensor inverse_scale = matrix.new_empty({}, at::kFloat);
  Fp8Copies copies{{{}, inverse_scale}, {{}, inverse_scale}, magnitudes};
  if (layouts.plain) copies.plain.elements = matrix.new_empty(matrix.sizes(), type_of(format));
  if (layouts.transposed) {
    copies.transposed.elements =
        matrix.new_empty({matrix.size(1), round_up(matrix.size(0), kernels::kFp8Unit)}, type_of(format));
  }
  on_gpu(matrix) ? round_with_kernels(matrix, format, copies) : round_with_twin(matrix, format, copies);
  return copies;
}

void write_fp8_product(at::Tensor out, const Fp8Matrix& left, const Fp8Matrix& right, Fp8Sums sums,
                       const at::Tensor& bias) {
  if (!on_gpu(out)) {
    const at::ScalarType wide = c10::promoteTypes(out.scalar_type(), at::kFloat);
    const at::Tensor product = matrix_product(left.elements.to(wide), right.elements.to(wide).t());
    product.mul_(left.inverse_scale * right.inverse_scale);
    out.copy_(bias.defined() ? product.add_(bias) : product);
    return;
  }
  Backend& backend = backend_of(out.device());
  // Work is counted at the speed of bf16.
  constexpr double kSpeedUp = 1.8;
  backend.count(&Work::flops, 2 * static_cast<double>(out.numel() * left.elements.size(1)) / kSpeedUp);
  if (!backend.computes()) return;
  at::_scaled_mm_out(out, left.elements, right.elements.t(), left.inverse_scale, right.inverse_scale,
                     bias.defined() ? std::optional(bias) : std::nullopt, std::nullopt, out.scalar_type(),
                     sums == Fp8Sums::kFast);
}

}  // namespace ckpt::ops
