#pragma once

#include <cstdint>

namespace ckpt::ops {

/// LibTorch keeps no statistics of CPU tensors, so they get an allocator that does.
void install_counting_allocator();

int64_t peak_cpu_tensor_bytes();

}  // namespace ckpt::ops
