#include "weights/float_codec.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/float_rounding.h"

namespace ckpt {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors data is little-endian");

constexpr uint32_t kFp32Infinity = 0x7F800000;
constexpr uint32_t kFp16Infinity = 0x7C00;
constexpr uint32_t kFp16Nan = 0x7E00;
constexpr uint32_t kFp16SmallestNormal = 0x0400;
constexpr uint32_t kFp16Sign = 0x8000;
constexpr int kFp16DroppedBits = 13;
constexpr uint32_t kExponentBiasGap = (127 - 15) << 23;

float from_bf16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

uint16_t to_fp16(float value) {
  const uint32_t sign = std::signbit(value) ? kFp16Sign : 0;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return sign | kFp16Nan;
  if (magnitude >= kFp16Overflow) return sign | kFp16Infinity;
  // A subnormal counts steps of 2^-24.
  if (magnitude < 0x1p-14F) return sign | std::lrint(magnitude * 0x1p24F);
  return sign | round_off(std::bit_cast<uint32_t>(magnitude) - kExponentBiasGap, kFp16DroppedBits);
}

float from_fp16(uint16_t bits) {
  const uint32_t rest = bits & ~kFp16Sign;
  const uint32_t widened = rest << kFp16DroppedBits;
  const float magnitude =
      rest < kFp16SmallestNormal
          ? static_cast<float>(rest) * 0x1p-24F
          : std::bit_cast<float>(rest < kFp16Infinity ? widened + kExponentBiasGap : widened | kFp32Infinity);
  return (bits & kFp16Sign) != 0 ? -magnitude : magnitude;
}

template <uint16_t (*Narrow)(float)>
void encode_halves(std::span<const float> values, std::span<std::byte> out) {
  for (size_t i = 0; i < values.size(); ++i) {
    const uint16_t bits = Narrow(values[i]);
    std::memcpy(&out[i * sizeof bits], &bits, sizeof bits);
  }
}

template <float (*Widen)(uint16_t)>
void decode_halves(std::span<const std::byte> bytes, std::span<float> out) {
  for (size_t i = 0; i < out.size(); ++i) {
    uint16_t bits = 0;
    std::memcpy(&bits, &bytes[i * sizeof bits], sizeof bits);
    out[i] = Widen(bits);
  }
}

}  // namespace

std::string_view dtype_name(StoredType type) {
  if (type == StoredType::kFp32) return "F32";
  return type == StoredType::kBf16 ? "BF16" : "F16";
}

std::optional<StoredType> stored_type(std::string_view dtype) {
  for (const StoredType type : {StoredType::kFp32, StoredType::kBf16, StoredType::kFp16}) {
    if (dtype == dtype_name(type)) return type;
  }
  return std::nullopt;
}

void encode_floats(std::span<const float> values, StoredType type, std::span<std::byte> out) {
  if (type == StoredType::kBf16) {
    encode_halves<to_bf16>(values, out);
  } else if (type == StoredType::kFp16) {
    encode_halves<to_fp16>(values, out);
  } else {
    std::ranges::copy(std::as_bytes(values), out.begin());
  }
}

void decode_floats(std::span<const std::byte> bytes, StoredType type, std::span<float> out) {
  if (type == StoredType::kBf16) {
    decode_halves<from_bf16>(bytes, out);
  } else if (type == StoredType::kFp16) {
    decode_halves<from_fp16>(bytes, out);
  } else {
    std::ranges::copy(bytes, std::as_writable_bytes(out).begin());
  }
}

}  // namespace ckpt
