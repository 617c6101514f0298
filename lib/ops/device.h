#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <string>

#include "ops/kernels/types.h"

namespace ckpt::ops {

/// This process's part of the cores that it may run on, which `sharing_cores` ranks are bound to, and of a control
/// group's quota, which `local_ranks` share. At least 1.
int available_threads(int sharing_cores, int local_ranks);

/// As `prepare_device` has set them.
int computing_threads();

/// Call once, before the first tensor is made. Sets up exact arithmetic, threads and memory accounting.
void prepare_device(c10::Device device, int threads);

std::string device_name(c10::Device device);

struct TensorBytes {
  int64_t held, peak;
};

/// This process's tensor memory on the device.
TensorBytes tensor_bytes(c10::Device device);
void reset_peak_bytes(c10::Device device);

/// From now on the device's allocator refuses to go beyond this.
void limit_tensor_bytes(c10::Device device, int64_t bytes);

/// What the GPU has free, counting what our allocator holds there.
int64_t available_gpu_bytes(c10::Device device);

/// The stream that ATen's ops run on, which ours share.
GpuStream current_stream();

}  // namespace ckpt::ops
