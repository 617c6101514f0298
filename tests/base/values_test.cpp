#include <array>
#include <set>

#include "base/durable_file.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/text.h"
#include "support/catch.h"

namespace ckpt {
namespace {

using Words = std::array<uint32_t, 4>;

Words words(RandomWords bits) {
  return {bits.x, bits.y, bits.z, bits.w};
}

TEST_CASE("Philox gives Random123's known answers for philox4x32 with 7 rounds") {
  CHECK(words(RandomKey{0, 0}.bits(RandomWords{})) == Words{0x5f6fb709, 0x0d893f64, 0x4f121f81, 0x4f730a48});
  CHECK(words(RandomKey{~0U, ~0U}.bits({~0U, ~0U, ~0U, ~0U})) == Words{0x5207ddc2, 0x45165e59, 0x4d8ee751, 0x8c52f662});
  CHECK(words(RandomKey{0xa4093822, 0x299f31d0}.bits({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344})) ==
        Words{0x4dfccaba, 0x190a87f0, 0xc47362ba, 0xb6b5242a});
}

TEST_CASE("every bit of a seed, purpose, child and index selects other random bits") {
  std::set<Words> seen;
  const std::array<uint64_t, 3> numbers{0, 1, uint64_t{1} << 32};
  for (const RandomPurpose purpose : {RandomPurpose::kDataOrder, RandomPurpose::kDropout}) {
    for (const uint64_t seed : numbers) {
      for (const uint64_t child : numbers) {
        for (const uint64_t index : numbers)
          seen.insert(words(RandomKey::root(seed, purpose).child(child).bits(index)));
      }
    }
  }
  CHECK(seen.size() == 2 * 3 * 3 * 3);
}

TEST_CASE("a child's key is not among its parent's random bits") {
  const RandomKey parent = RandomKey::root(7, RandomPurpose::kDropout);
  CHECK(parent.child(3).low != parent.bits(3).x);
}

TEST_CASE("the hash is XXH3, however its input is divided") {
  CHECK(Hasher().hex() == "2d06800538d394c2");
  CHECK(hash_hex(bytes_of("abc")) == "78af5f94892f3950");

  std::string text;
  for (int i = 0; i < 3000; ++i) text += std::to_string(i);
  for (const size_t piece : {1, 255, 4096}) {
    Hasher hasher;
    for (size_t start = 0; start < text.size(); start += piece) hasher.add(bytes_of(text.substr(start, piece)));
    CHECK(hasher.hex() == hash_hex(bytes_of(text)));
  }
}

TEST_CASE("a hash always has sixteen digits") {
  for (int i = 0; i < 100; ++i) REQUIRE(hash_hex(bytes_of(std::to_string(i))).size() == kHashDigits);
}

TEST_CASE("sizes, durations and paths are written for people") {
  CHECK(format_bytes(0) == "0 B");
  CHECK(format_bytes(1023) == "1023 B");
  CHECK(format_bytes(1024) == "1.0 KiB");
  CHECK(format_bytes(int64_t{3} << 29) == "1.5 GiB");
  CHECK(format_bytes(int64_t{1} << 50) == "1024.0 TiB");
  CHECK(format_duration(42.4) == "42s");
  CHECK(format_duration(59.6) == "1m00s");
  CHECK(format_duration(185) == "3m05s");
  CHECK(format_duration(7620) == "2h07m");
  CHECK(format_fixed(2.0 / 3, 3) == "0.667");
  CHECK(concat("line ", 3, " of ", std::filesystem::path("a b")) == "line 3 of \"a b\"");
}

}  // namespace
}  // namespace ckpt
