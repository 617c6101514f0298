#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

/// How vocabularies spell spaces and bytes.
namespace ckpt::tokenizer {

/// Stands for a space in SentencePiece's pieces.
inline constexpr std::string_view kWordMark = "\u2581";

/// The character that spells each byte in a byte-level vocabulary. A byte that is visible in Latin-1 is spelt as
/// itself; the others take the characters from U+0100 on, in order.
inline constexpr std::array<int32_t, 256> kByteLevelCharacters = [] {
  std::array<int32_t, 256> characters{};
  int32_t next_stand_in = 0x100;
  for (int32_t byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = is_visible ? byte : next_stand_in++;
  }
  return characters;
}();

inline std::string in_byte_level_characters(std::string_view word) {
  std::string spelt;
  for (const unsigned char byte : word) {
    const auto code = static_cast<uint32_t>(kByteLevelCharacters[byte]);
    if (code < 0x80) {
      spelt += static_cast<char>(code);
    } else {  // All others take two bytes of UTF-8.
      spelt += static_cast<char>(0xC0U | code >> 6U);
      spelt += static_cast<char>(0x80U | (code & 0x3FU));
    }
  }
  return spelt;
}

/// The piece that spells a byte under `byte_fallback`: `<0x00>` to `<0xFF>`.
inline std::string byte_piece(size_t byte) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  return {'<', '0', 'x', kDigits[byte / 16], kDigits[byte % 16], '>'};
}

inline std::invalid_argument missing_byte_piece(size_t byte) {
  return std::invalid_argument("it lacks the piece " + byte_piece(byte) + ", which \"byte_fallback\" needs");
}

}  // namespace ckpt::tokenizer
