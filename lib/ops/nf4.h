#pragma once

#include <ATen/core/Tensor.h>

#include "ops/kernels/nf4.h"

namespace ckpt::ops {

/// The bytes of the blocks that hold so many elements.
constexpr int64_t nf4_bytes(int64_t elements) {
  return ceil_div(elements, kernels::kNf4BlockElements) * int64_t{sizeof(kernels::Nf4Block)};
}

/// Fills flat `out`, which is fp32 or bf16 and a whole number of blocks long, from the bytes of kernels::Nf4Block.
void widen_nf4(const at::Tensor& out, const at::Tensor& blocks);

}  // namespace ckpt::ops
