#include "ops/counting_allocator.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>

#include <cstdlib>

#include "base/arithmetic.h"
#include "ops/cpu/arena.h"
#include "ops/rehearsal.h"

namespace ckpt::ops {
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
    counter_of(c10::kCPU).add(bytes);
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
    counter_of(c10::kCPU).held -= bytes;
    if (with_header(bytes) < kLeastArenaBytes) {
      std::free(header);
    } else {
      arena().release(header, with_header(bytes));
    }
  }
};

/// Allocates nothing but a note of the size.
class RehearsalAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t size) override {
    constexpr int64_t kGpuUnitBytes = 512;
    const int64_t bytes = round_up(static_cast<int64_t>(size), Rehearsal::stands_in_for_gpu() ? kGpuUnitBytes : 1);
    counter_of(c10::kMeta).add(bytes);
    Rehearsal::count(&Work::tensors, 1);
    Rehearsal::count(&Work::tensor_bytes, static_cast<double>(bytes));
    return {nullptr, new int64_t(bytes), release, c10::Device(c10::kMeta)};
  }

  void copy_data(void* /*to*/, const void* /*from*/, size_t /*size*/) const override {}

 private:
  static void release(void* note) {
    const std::unique_ptr<int64_t> bytes(static_cast<int64_t*>(note));
    counter_of(c10::kMeta).held -= *bytes;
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

void install_counting_allocators() {
  static CpuAllocator for_cpu;
  static RehearsalAllocator for_rehearsals;
  c10::SetCPUAllocator(&for_cpu, /*priority=*/1);
  c10::SetAllocator(c10::kMeta, &for_rehearsals, /*priority=*/1);
}

ByteCounter& counter_of(c10::DeviceType device) {
  static ByteCounter of_cpu;
  static ByteCounter of_rehearsals;
  return device == c10::kMeta ? of_rehearsals : of_cpu;
}

}  // namespace ckpt::ops
