#pragma once

#include <ATen/core/Tensor.h>

#include <span>

// Between fp32 on the host and flat state on any device. The conversion runs on the calling thread and makes no
// tensor, so loading and saving never raise the device's peak.

namespace ckpt {

/// `values` is fp32 or bf16. With bf16, the `remainders` make it exact if they are defined.
void store_floats(std::span<const float> floats, const at::Tensor& values, const at::Tensor& remainders);
void load_floats(const at::Tensor& values, const at::Tensor& remainders, std::span<float> floats);

/// Between contiguous tensors of one size. It returns when the copy is done, and leaves ATen's threads alone.
void copy_bytes(const at::Tensor& to, const at::Tensor& from);

}  // namespace ckpt
