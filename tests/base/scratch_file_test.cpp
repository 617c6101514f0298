#include "base/scratch_file.h"

#include <algorithm>
#include <array>
#include <thread>

#include "support/catch.h"
#include "support/scratch_folder.h"

namespace ckpt::testing {
namespace {

struct alignas(ScratchFile::kPageBytes) Pages {
  std::array<std::byte, 4 * ScratchFile::kPageBytes> bytes;
};

TEST_CASE("threads write neighbouring ranges of a scratch file that share pages") {
  constexpr int kRanges = 40;
  constexpr int kThreads = 4;
  const int64_t length = GENERATE(1001, 4096, 9001);
  const ScratchFolder folder;
  ScratchFile file(folder.path());
  file.extend(1);
  const int64_t start = file.extend((kRanges + 1) * length);
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&, thread] {
        Pages pages{};
        for (int range = thread; range < kRanges; range += kThreads) {
          file.write(start + range * length, length, pages.bytes,
                     [&](std::span<std::byte> out) { std::ranges::fill(out, static_cast<std::byte>(range + 1)); });
        }
      });
    }
  }
  Pages pages{};
  for (int range = 0; range <= kRanges; ++range) {
    const auto expected = static_cast<std::byte>(range < kRanges ? range + 1 : 0);
    CHECK(std::ranges::count(file.read(start + range * length, length, pages.bytes), expected) == length);
  }
  CHECK(list_folder(folder.path()).empty());
}

}  // namespace
}  // namespace ckpt::testing
