#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "weights/tensor_spec.h"

/// Floats as safetensors files store them.
namespace ckpt {

inline int64_t bytes_per_element(StoredType type) {
  return type == StoredType::kFp32 ? 4 : 2;
}

/// "F32", "BF16" or "F16".
std::string_view dtype_name(StoredType type);

/// The inverse of `dtype_name`; empty for any other name.
std::optional<StoredType> stored_type(std::string_view dtype);

/// The smallest magnitude that rounds to infinity in fp16.
inline constexpr float kFp16Overflow = 65520.0F;

/// Rounds to nearest, ties to even. `out` has room for exactly these values.
void encode_floats(std::span<const float> values, StoredType type, std::span<std::byte> out);

/// Widens exactly. `bytes` holds just as many values as `out`.
void decode_floats(std::span<const std::byte> bytes, StoredType type, std::span<float> out);

}  // namespace ckpt
