#include "plan/secant_search.h"

#include <algorithm>

#include "support/catch.h"

namespace ckpt {
namespace {

/// Checks the result for the limit at each count, and gives the most calls that one search took.
int most_calls(int64_t counts, const std::function<int64_t(int64_t)>& bytes_at) {
  int most = 0;
  for (int64_t answer = 0; answer < counts; ++answer) {
    if (bytes_at(answer) == bytes_at(answer + 1)) continue;
    for (const int64_t limit : {bytes_at(answer), bytes_at(answer + 1) - 1}) {
      int calls = 0;
      const auto excess_at = [&](int64_t count) {
        ++calls;
        return bytes_at(count) - limit;
      };
      REQUIRE(greatest_within({0, bytes_at(0) - limit}, {counts, bytes_at(counts) - limit}, excess_at) == answer);
      most = std::max(most, calls);
    }
  }
  return most;
}

TEST_CASE("equal blocks take as few calls at any depth") {
  const int64_t blocks = GENERATE(24, 240, 2400);
  CHECK(most_calls(blocks, [](int64_t kept) { return 5000 + 700 * kept; }) <= 3);
}

TEST_CASE("a decoder and then an encoder with larger blocks take a few calls at any depth") {
  const int64_t half = GENERATE(12, 120, 1200);
  CHECK(most_calls(2 * half, [&](int64_t kept) { return 300 * kept + 700 * std::max<int64_t>(0, kept - half); }) <= 7);
}

TEST_CASE("an excess that is far from linear takes little more than bisection's ten calls") {
  CHECK(most_calls(1024, [](int64_t kept) { return kept * kept * kept * kept * kept; }) <= 16);
  CHECK(most_calls(1024, [](int64_t kept) { return kept / 100; }) <= 16);
}

TEST_CASE("a search that is ended gives the greatest count found so far") {
  CHECK(greatest_within({3, -10}, {90, 10}, [](int64_t /*count*/) { return std::nullopt; }) == 3);
}

}  // namespace
}  // namespace ckpt
