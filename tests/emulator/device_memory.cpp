#include "emulator/device_memory.h"

#include <cstring>
#include <map>
#include <vector>

#include "base/arithmetic.h"
#include "emulator/card.h"
#include "emulator/guarded_memory.h"
#include "emulator/stream.h"

// The tables are never destroyed, since tensors are freed until the program ends.

namespace ckpt::emulator {
namespace {

struct Block {
  char* data;
  int64_t bytes;
  Stream* stream;

  int64_t counted_bytes() const { return round_up(bytes, 512); }

  std::vector<char*>& free_alike() const {
    static auto* const lists = new std::map<std::pair<Stream*, int64_t>, std::vector<char*>>;
    return (*lists)[{stream, bytes}];
  }
};

class DeviceAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t size) override {
    const c10::Device device(c10::kCUDA, static_cast<c10::DeviceIndex>(current_card()));
    if (size == 0) return {nullptr, device};
    const auto lock = lock_gpu();
    Block block{nullptr, static_cast<int64_t>(size), &Stream::current()};
    device_bytes().add(block.counted_bytes());
    if (std::vector<char*>& free = block.free_alike(); free.empty()) {
      block.data = map_between_guards(block.bytes);
    } else {
      block.data = free.back();
      free.pop_back();
    }
    return {block.data, new Block(block), release, device};
  }

  void copy_data(void* to, const void* from, size_t size) const override {
    Stream::current().enqueue([=] { memcpy(to, from, size); });
  }

 private:
  static void release(void* context) {
    const std::unique_ptr<Block> block(static_cast<Block*>(context));
    const auto lock = lock_gpu();
    device_bytes().held -= block->counted_bytes();
    block->stream->enqueue([freed = *block] {
      if (!is_padding_intact(freed.data, freed.bytes)) fault("something has written just past a tensor's end");
      fill_with_nan(freed.data, freed.bytes);
    });
    block->free_alike().push_back(block->data);
  }
};

class PinnedAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t size) override {
    void* data = operator new(size);
    pin(data, size);
    return {data, data, release, c10::Device(c10::kCPU)};
  }

  void copy_data(void* to, const void* from, size_t size) const override { default_copy_data(to, from, size); }

 private:
  static void release(void* data) {
    unpin(data);
    operator delete(data);
  }
};

/// The start of each pinned range, by its end.
std::map<const char*, const char*>& pinned_ranges() {
  static auto* const ranges = new std::map<const char*, const char*>;
  return *ranges;
}

}  // namespace

c10::Allocator& device_allocator() {
  static auto* const allocator = new DeviceAllocator;
  return *allocator;
}

ByteCounter& device_bytes() {
  static ByteCounter counter;
  return counter;
}

c10::Allocator& pinned_allocator() {
  static auto* const allocator = new PinnedAllocator;
  return *allocator;
}

void pin(void* start, size_t bytes) {
  const auto lock = lock_gpu();
  pinned_ranges()[static_cast<char*>(start) + std::max<size_t>(bytes, 1)] = static_cast<char*>(start);
}

void unpin(void* start) {
  const auto lock = lock_gpu();
  pinned_ranges().erase(pinned_ranges().upper_bound(static_cast<char*>(start)));
}

bool is_pinned(const void* address) {
  const auto lock = lock_gpu();
  const auto range = pinned_ranges().upper_bound(static_cast<const char*>(address));
  return range != pinned_ranges().end() && range->second <= address;
}

}  // namespace ckpt::emulator
