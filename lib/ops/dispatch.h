#pragma once

#include <ATen/core/Tensor.h>

#include "ops/device.h"
#include "ops/kernels/types.h"

// The step from tensors to the Torch-free kernels.

namespace ckpt::ops {

/// Null for an undefined tensor.
template <typename Element = kernels::Bf16>
Element* pointer(const at::Tensor& tensor) {
  return tensor.defined() ? static_cast<Element*>(tensor.data_ptr()) : nullptr;
}

/// Whether the fused GPU kernels cover a tensor of such rows. The twins take the rest.
inline bool fused_on_gpu(const at::Tensor& rows) {
  return rows.is_cuda() && rows.scalar_type() == at::kBFloat16 && rows.size(-1) % kernels::kVectorWidth == 0;
}

inline int extent(const at::Tensor& tensor, int64_t dimension) {
  return static_cast<int>(tensor.size(dimension));
}

/// `launch` is found through a dependent call, so a build without CUDA needs no definition of it.
template <typename Args>
void run_on_gpu([[maybe_unused]] const Args& args) {
  if constexpr (kWithCuda) launch(args, current_stream());
}

/// For kernels that exist on both devices.
template <typename Args>
void run_on(c10::Device device, const Args& args) {
  if (device.is_cuda()) {
    run_on_gpu(args);
  } else {
    run(args);
  }
}

}  // namespace ckpt::ops
