#pragma once

#include <ATen/core/Tensor.h>

#include "device/backend.h"
#include "ops/kernel_log.h"

// The step from tensors to the Torch-free kernels.

namespace ckpt::ops {

/// Null for an undefined tensor, and in a rehearsal.
template <typename Element = kernels::Bf16>
Element* pointer(const at::Tensor& tensor) {
  return tensor.defined() ? static_cast<Element*>(backend_of(tensor.device()).address(tensor)) : nullptr;
}

/// The same for a CPU kernel, which reads it as fp32 with no gaps.
inline float* floats(const at::Tensor& tensor) {
  TORCH_INTERNAL_ASSERT(!tensor.defined() || (tensor.scalar_type() == at::kFloat && tensor.is_contiguous()));
  return pointer<float>(tensor);
}

inline bool on_gpu(const at::Tensor& tensor) {
  return backend_of(tensor.device()).is_gpu();
}

/// Whether the fused GPU kernels cover a tensor of such rows. The twins take the rest.
inline bool fused_on_gpu(const at::Tensor& rows) {
  return on_gpu(rows) && rows.scalar_type() == at::kBFloat16 && rows.size(-1) % kernels::kVectorWidth == 0;
}

/// The same for the CPU's kernels.
inline bool fused_on_cpu(const at::Tensor& rows) {
  return !on_gpu(rows) && rows.scalar_type() == at::kFloat;
}

inline int extent(const at::Tensor& tensor, int64_t dimension) {
  return static_cast<int>(tensor.size(dimension));
}

template <typename Args>
void run_on_gpu(c10::Device device, const Args& args) {
  KernelLog::note(kernel_name(args));
  backend_of(device).launch([&](GpuStream stream) { launch(args, stream); });
}

template <typename Args>
void run_on_cpu(c10::Device device, const Args& args) {
  backend_of(device).launch([&](GpuStream /*stream*/) { run(args); });
}

/// For kernels that exist on both devices.
template <typename Args>
void run_on(c10::Device device, const Args& args) {
  backend_of(device).is_gpu() ? run_on_gpu(device, args) : run_on_cpu(device, args);
}

}  // namespace ckpt::ops
