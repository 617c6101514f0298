#include "weights/float_codec.h"

#include <bit>
#include <cmath>
#include <limits>

#include "support/catch.h"

namespace ckpt {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr uint16_t kSign = 0x8000;

uint16_t narrow(float value, StoredType type) {
  uint16_t bits = 0;
  encode_floats(std::span(&value, 1), type, std::as_writable_bytes(std::span(&bits, 1)));
  return bits;
}

float widen(uint16_t bits, StoredType type) {
  float value = 0;
  decode_floats(std::as_bytes(std::span(&bits, 1)), type, std::span(&value, 1));
  return value;
}

/// IEEE 754's definition of a magnitude. For the bits of infinity it gives the next power of two, as rounding needs.
double defined_value(int bits, int mantissa_bits) {
  const int bias = (1 << (14 - mantissa_bits)) - 1;
  const int exponent = bits >> mantissa_bits;
  const int mantissa = (bits % (1 << mantissa_bits)) + (exponent > 0 ? 1 << mantissa_bits : 0);
  return std::ldexp(mantissa, std::max(exponent, 1) - bias - mantissa_bits);
}

TEST_CASE("every 16-bit float widens exactly, and every boundary between two rounds to nearest even") {
  const StoredType type = GENERATE(StoredType::kBf16, StoredType::kFp16);
  const int mantissa_bits = type == StoredType::kBf16 ? 7 : 10;
  const int infinity = 0x7FFF >> mantissa_bits << mantissa_bits;
  std::vector<int> wrong;
  for (int bits = 0; bits < infinity; ++bits) {
    const double exact = defined_value(bits, mantissa_bits);
    const auto value = static_cast<float>(exact);
    const auto tie = static_cast<float>((exact + defined_value(bits + 1, mantissa_bits)) / 2);
    const bool widens = widen(bits, type) == value &&
                        std::bit_cast<uint32_t>(widen(bits | kSign, type)) == std::bit_cast<uint32_t>(-value);
    const bool returns = narrow(value, type) == bits && narrow(-value, type) == (bits | kSign);
    const bool rounds = narrow(std::nextafter(tie, 0.0F), type) == bits && narrow(tie, type) == bits + (bits % 2) &&
                        narrow(std::nextafter(tie, kInfinity), type) == bits + 1;
    if (!widens || !returns || !rounds) wrong.push_back(bits);
  }
  CAPTURE(wrong);
  CHECK(wrong.empty());
}

TEST_CASE("infinities and NaNs stay what they are") {
  const StoredType type = GENERATE(StoredType::kBf16, StoredType::kFp16);
  CHECK(widen(narrow(-kInfinity, type), type) == -kInfinity);
  CHECK(widen(narrow(std::numeric_limits<float>::max(), type), type) == kInfinity);
  for (const uint32_t nan : {0x7F800001U, 0x7FC00000U, 0xFFFFFFFFU}) {
    CHECK(std::isnan(widen(narrow(std::bit_cast<float>(nan), type), type)));
  }
}

}  // namespace
}  // namespace ckpt
