#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "device/backend.h"

// Vectors to and from a device.

namespace ckpt {

/// Does not wait for the device.
template <typename Element>
at::Tensor upload(const std::vector<Element>& elements, c10::Device device) {
  return backend_of(device).upload(elements.data(), std::ssize(elements), c10::CppTypeToScalarType<Element>::value);
}

/// Waits for the device. `Element` is the tensor's own type. A rehearsal gives zeros.
template <typename Element>
std::vector<Element> read_back(const at::Tensor& tensor) {
  TORCH_INTERNAL_ASSERT(tensor.scalar_type() == c10::CppTypeToScalarType<Element>::value);
  std::vector<Element> elements(tensor.numel());
  if (!elements.empty()) backend_of(tensor.device()).read_back(tensor, elements.data());
  return elements;
}

}  // namespace ckpt
