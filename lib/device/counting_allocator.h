#pragma once

#include <atomic>
#include <cstdint>
#include <limits>

namespace ckpt {

struct ByteCounter {
  std::atomic<int64_t> held = 0;
  std::atomic<int64_t> peak = 0;
  std::atomic<int64_t> limit = std::numeric_limits<int64_t>::max();

  /// c10::OutOfMemoryError beyond the limit.
  void add(int64_t bytes);
};

/// LibTorch keeps no statistics of CPU tensors, so they get an allocator that counts them in `cpu_bytes`.
void install_cpu_allocator();
ByteCounter& cpu_bytes();

}  // namespace ckpt
