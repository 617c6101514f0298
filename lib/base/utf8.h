#pragma once

namespace ckpt {

/// Whether a byte of UTF-8 is any but the first of its character.
inline bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

}  // namespace ckpt
