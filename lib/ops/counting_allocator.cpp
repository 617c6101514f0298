#include "ops/counting_allocator.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <limits>

#include "ops/kernels/types.h"

namespace ckpt::ops {
namespace {

std::atomic<int64_t> held_bytes;
std::atomic<int64_t> peak_bytes;

/// Each allocation is preceded by one alignment unit, which holds its size.
class CountingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t size) override {
    const auto bytes = static_cast<int64_t>(size);
    void* header = std::aligned_alloc(c10::gAlignment, c10::gAlignment + kernels::round_up(bytes, c10::gAlignment));
    if (header == nullptr) throw std::bad_alloc();
    *static_cast<int64_t*>(header) = bytes;
    const int64_t held = held_bytes += bytes;
    int64_t peak = peak_bytes;
    while (held > peak && !peak_bytes.compare_exchange_weak(peak, held)) continue;
    void* data = static_cast<char*>(header) + c10::gAlignment;
    return {data, data, release, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* to, const void* from, size_t size) const override { default_copy_data(to, from, size); }

 private:
  static void release(void* data) {
    void* header = static_cast<char*>(data) - c10::gAlignment;
    held_bytes -= *static_cast<int64_t*>(header);
    std::free(header);
  }
};

}  // namespace

void install_counting_allocator() {
  static CountingAllocator allocator;
  c10::SetCPUAllocator(&allocator, /*priority=*/1);
  // Every step allocates what the last one freed. Memory that malloc had handed back would fault in page by page.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
}

int64_t peak_cpu_tensor_bytes() {
  return peak_bytes;
}

}  // namespace ckpt::ops
