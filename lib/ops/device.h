#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <string>

#include "ops/kernels/types.h"

namespace ckpt::ops {

#ifdef CKPT_WITH_CUDA
inline constexpr bool kWithCuda = true;
#else
inline constexpr bool kWithCuda = false;
#endif

/// Why no GPU can be used, as a clause for messages; empty if one can.
std::string gpu_obstacle();

/// The cores that this process may run on.
int available_threads();

/// Call once, before the first tensor is made. Sets up exact arithmetic, threads and memory accounting.
void prepare_device(c10::Device device, int threads);

std::string device_name(c10::Device device);

/// The most tensor memory that this process has held on the device.
int64_t peak_tensor_bytes(c10::Device device);

/// The stream that ATen's ops run on, which ours share.
kernels::Stream current_stream();

}  // namespace ckpt::ops
