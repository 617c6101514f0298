#pragma once

#include <ATen/core/Tensor.h>

#include "ops/device.h"
#include "ops/kernel_log.h"
#include "ops/rehearsal.h"

// The step from tensors to the Torch-free kernels.

namespace ckpt::ops {

/// Null for an undefined tensor, and in a rehearsal.
template <typename Element = kernels::Bf16>
Element* pointer(const at::Tensor& tensor) {
  return tensor.defined() && !tensor.is_meta() ? static_cast<Element*>(tensor.data_ptr()) : nullptr;
}

inline bool on_gpu(const at::Tensor& tensor) {
  return tensor.is_cuda() || Rehearsal::stands_in_for_gpu();
}

/// Whether the fused GPU kernels cover a tensor of such rows. The twins take the rest.
inline bool fused_on_gpu(const at::Tensor& rows) {
  return on_gpu(rows) && rows.scalar_type() == at::kBFloat16 && rows.size(-1) % kernels::kVectorWidth == 0;
}

inline int extent(const at::Tensor& tensor, int64_t dimension) {
  return static_cast<int>(tensor.size(dimension));
}

template <typename Args>
void run_on_gpu(const Args& args) {
  KernelLog::note(kernel_name(args));
  if (!Rehearsal::under_way()) launch(args, current_stream());
}

template <typename Args>
void run_on_cpu(const Args& args) {
  if (!Rehearsal::under_way()) run(args);
}

/// For kernels that exist on both devices.
template <typename Args>
void run_on(c10::Device device, const Args& args) {
  device.is_cuda() || Rehearsal::stands_in_for_gpu() ? run_on_gpu(args) : run_on_cpu(args);
}

}  // namespace ckpt::ops
