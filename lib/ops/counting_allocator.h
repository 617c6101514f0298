#pragma once

#include <c10/core/DeviceType.h>

#include <atomic>
#include <cstdint>
#include <limits>

namespace ckpt::ops {

struct ByteCounter {
  std::atomic<int64_t> held = 0;
  std::atomic<int64_t> peak = 0;
  std::atomic<int64_t> limit = std::numeric_limits<int64_t>::max();

  /// c10::OutOfMemoryError beyond the limit.
  void add(int64_t bytes);
};

/// LibTorch keeps no statistics of CPU tensors or of a rehearsal's, so they get allocators that do.
void install_counting_allocators();

/// For kCPU or kMeta.
ByteCounter& counter_of(c10::DeviceType device);

}  // namespace ckpt::ops
