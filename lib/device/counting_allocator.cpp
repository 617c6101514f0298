#include "device/counting_allocator.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>

#include <cstdlib>

#include "base/arithmetic.h"
#include "device/arena.h"

namespace ckpt {
namespace {

static_assert(c10::gAlignment == Arena::kAlignment);

/// Smaller blocks come from malloc, so that one that lives long does not split a large free block.
constexpr size_t kLeastArenaBytes = 32 << 10;

/// Never destroyed, since LibTorch's own statics may free tensors at exit.
Arena& arena() {
  static auto* const instance = new Arena;
  return *instance;
}

/// Each allocation is preceded by one alignment unit, which holds its size.
class CpuAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t size) override {
    const auto bytes = static_cast<int64_t>(size);
    cpu_bytes().add(bytes);
    const size_t whole = with_header(bytes);
    void* header = whole < kLeastArenaBytes ? std::aligned_alloc(c10::gAlignment, whole) : arena().allocate(whole);
    if (header == nullptr) throw std::bad_alloc();
    *static_cast<int64_t*>(header) = bytes;
    void* data = static_cast<char*>(header) + c10::gAlignment;
    return {data, data, release, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* to, const void* from, size_t size) const override { default_copy_data(to, from, size); }

 private:
  static size_t with_header(int64_t bytes) { return c10::gAlignment + round_up(bytes, c10::gAlignment); }

  static void release(void* data) {
    void* header = static_cast<char*>(data) - c10::gAlignment;
    const int64_t bytes = *static_cast<int64_t*>(header);
    cpu_bytes().held -= bytes;
    if (with_header(bytes) < kLeastArenaBytes) {
      std::free(header);
    } else {
      arena().release(header, with_header(bytes));
    }
  }
};

}  // namespace

void ByteCounter::add(int64_t bytes) {
  const int64_t now = held += bytes;
  if (now > limit) {
    held -= bytes;
    C10_THROW_ERROR(OutOfMemoryError, "over the budget");
  }
  int64_t highest = peak;
  while (now > highest && !peak.compare_exchange_weak(highest, now)) continue;
}

void install_cpu_allocator() {
  static CpuAllocator allocator;
  c10::SetCPUAllocator(&allocator, /*priority=*/1);
}

ByteCounter& cpu_bytes() {
  static ByteCounter counter;
  return counter;
}

}  // namespace ckpt
