#pragma once

#include <ATen/core/Tensor.h>

#include "ops/kernels/fp8.h"

// Matrix products in fp8, with one scale for each matrix, found from that matrix alone. A CPU has the same arithmetic
// but none of the speed.

namespace ckpt::ops {

using kernels::Fp8Format;

/// It stands for elements * inverse_scale.
struct Fp8Matrix {
  at::Tensor elements;
  at::Tensor inverse_scale;  ///< An fp32 scalar.

  Fp8Matrix rows(int64_t first, int64_t count) const { return {elements.narrow(0, first, count), inverse_scale}; }
};

/// Tensor cores take fp8 only with the summed dimension last, so a matrix may be needed both ways round.
struct Fp8Layouts {
  bool plain = false;
  bool transposed = false;  ///< Its rows are padded with zeros to a multiple of kernels::kFp8Unit.
};

struct Fp8Copies {
  Fp8Matrix plain, transposed;  ///< Empty unless asked for.
  at::Tensor magnitudes;        ///< The largest of these is the matrix's.
};

/// `matrix` is contiguous, with a multiple of kernels::kFp8Unit columns. The `magnitudes` of an earlier call on the
/// same matrix save a pass over it.
Fp8Copies to_fp8(const at::Tensor& matrix, Fp8Format format, Fp8Layouts layouts, const at::Tensor& magnitudes = {});

/// A card's own sums of fp8 products keep fewer bits than fp32. kExact moves them to fp32 every few terms.
enum class Fp8Sums : uint8_t { kFast, kExact };

/// out = left * transpose(right), plus `bias` on each row if it is defined.
void write_fp8_product(at::Tensor out, const Fp8Matrix& left, const Fp8Matrix& right, Fp8Sums sums,
                       const at::Tensor& bias = {});

}  // namespace ckpt::ops
