#include "device/arena.h"

#include <algorithm>
#include <random>
#include <span>

#include "support/catch.h"

namespace ckpt {
namespace {

TEST_CASE("blocks of any sizes never overlap, and what is mapped stays near the peak") {
  constexpr size_t kSlots = 24, kPageBytes = 4096;
  Arena arena;
  std::mt19937_64 draw(GENERATE(1, 2));
  std::array<std::span<uint64_t>, kSlots> blocks;
  size_t used = 0, peak = 0;
  for (size_t turn = 0; turn < 2000; ++turn) {
    std::span<uint64_t>& block = blocks.at(draw() % kSlots);
    if (!block.empty()) {
      REQUIRE(block.front() == block.size());
      REQUIRE(block.back() == block.size());
      arena.release(block.data(), block.size_bytes());
      used -= block.size_bytes();
    }
    // Sizes that grow leave holes that nothing fits into again.
    const size_t bytes = (1 + draw() % (200 * (turn + 1))) * Arena::kAlignment;
    block = {static_cast<uint64_t*>(arena.allocate(bytes)), bytes / sizeof(uint64_t)};
    REQUIRE(reinterpret_cast<uintptr_t>(block.data()) % Arena::kAlignment == 0);
    REQUIRE(std::ranges::count_if(blocks, [&](std::span<uint64_t> other) {
              return other.data() < block.data() + block.size() && block.data() < other.data() + other.size();
            }) == 1);
    block.front() = block.back() = block.size();
    used += bytes;
    peak = std::max(peak, used);
    REQUIRE(arena.mapped_bytes() <= Arena::ceiling_for(peak) + 2 * kSlots * kPageBytes);
  }
  for (const std::span<uint64_t> block : blocks) arena.release(block.data(), block.size_bytes());
}

TEST_CASE("freed neighbours are joined and used again") {
  constexpr size_t kPart = 1 << 20;
  Arena arena;
  arena.release(arena.allocate(8 * kPart), 8 * kPart);
  std::array<void*, 8> parts{};
  for (void*& part : parts) part = arena.allocate(kPart);
  for (const size_t index : {1, 3, 5, 7, 0, 4, 2, 6}) arena.release(parts.at(index), kPart);
  arena.release(arena.allocate(8 * kPart), 8 * kPart);
  CHECK(arena.mapped_bytes() == 8 * kPart);
}

}  // namespace
}  // namespace ckpt
