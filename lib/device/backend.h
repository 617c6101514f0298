#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <functional>
#include <string>

#include "device/gpu_stream.h"

namespace at {
class Tensor;
}

namespace c10 {
enum class ScalarType : int8_t;
}

namespace ckpt {

struct TensorBytes {
  int64_t held, peak;
};

/// The cost of a stretch of computation.
struct Work {
  double flops = 0;
  double tensors = 0;  ///< Made; about one kernel launch each.
  double tensor_bytes = 0;
  double uploaded_bytes = 0;  ///< From host memory, as is the next.
  double downloaded_bytes = 0;
  double disk_read_bytes = 0;
  double disk_written_bytes = 0;
  double exchanged_bytes = 0;  ///< Received from other ranks.
  double network_bytes = 0;    ///< This rank's share of what its machine receives from others.
};

/// All that differs between the CPU, a CUDA card and a rehearsal of either: launching, copying and counting.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;

  /// Whether ops take their GPU path.
  virtual bool is_gpu() const = 0;

  /// False in a rehearsal, whose tensors have shapes and no elements.
  virtual bool computes() const { return true; }

  /// Call once, before the first tensor is made. Sets up exact arithmetic, threads and memory accounting.
  virtual void prepare(int /*threads*/) {}

  /// Calls `kernel` with the stream that ATen's ops run on, which is null on a CPU. A rehearsal does not call it.
  virtual void launch(const std::function<void(GpuStream)>& kernel) = 0;

  /// A tensor's first element; null in a rehearsal.
  virtual void* address(const at::Tensor& tensor) const;

  /// A flat tensor with a copy of those host elements. It does not wait for the device.
  virtual at::Tensor upload(const void* elements, int64_t count, c10::ScalarType type) = 0;

  /// Waits for the device, and copies a tensor's elements to host memory. A rehearsal leaves that as it is.
  virtual void read_back(const at::Tensor& tensor, void* elements);

  /// Flat zeros in host memory, for state that the device copies in and out. They do not count as the device's tensor
  /// memory even if that is the CPU.
  virtual at::Tensor host_zeros(int64_t count, c10::ScalarType type) = 0;

  /// This process's tensor memory on the device.
  virtual TensorBytes tensor_bytes() const = 0;
  virtual void reset_peak_bytes() = 0;

  /// From now on the allocator refuses to go beyond this.
  virtual void limit_tensor_bytes(int64_t bytes) = 0;

  /// Only a rehearsal keeps this account.
  virtual void count(double Work::* /*kind*/, double /*amount*/) {}

  /// Calls `work` with each index below `times`. Each call must allocate and cost the same, since a rehearsal makes
  /// only the first and counts it so many times.
  virtual void repeat(size_t times, const std::function<void(size_t)>& work);
};

/// That of ATen's meta device is the calling thread's Rehearsal.
Backend& backend_of(c10::Device device);

/// The CPU threads for tensor operations, as `Backend::prepare` has set them.
int computing_threads();

}  // namespace ckpt
