#pragma once

#include <ATen/core/Tensor.h>

namespace ckpt::emulator {

/// The same memory as a CPU tensor, which does not keep it alive. Only a stream's tasks may touch the elements.
at::Tensor host_view(const at::Tensor& on_device);

}  // namespace ckpt::emulator
