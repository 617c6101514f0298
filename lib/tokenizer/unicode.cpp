#include "tokenizer/unicode.h"

#include <utf8proc.h>

#include <array>

namespace ckpt::unicode {
namespace {

constexpr size_t kLongestCharacter = 4;

/// The size is 0 if the bytes do not start with a whole, valid character.
Character try_first_character(std::string_view bytes) {
  int32_t code = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(bytes.data()), std::ssize(bytes), &code);
  return {code, size > 0 ? static_cast<size_t>(size) : 0};
}

bool is_continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80;
}

/// Whether continuation bytes would turn `start` into one character. Only its first two bytes can rule that out.
bool is_unfinished_character(std::string_view start) {
  std::string padded(start);
  padded.resize(kLongestCharacter, '\x80');
  return try_first_character(padded).size > start.size();
}

}  // namespace

Character first_character(std::string_view text) {
  const Character character = try_first_character(text);
  return {character.code, std::max<size_t>(character.size, 1)};
}

Character last_character(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && is_continuation(text[start])) --start;
  return first_character(text.substr(start));
}

size_t first_grapheme_size(std::string_view text) {
  auto [previous, size] = first_character(text);
  int32_t state = 0;
  while (size < text.size()) {
    const Character next = first_character(text.substr(size));
    if (utf8proc_grapheme_break_stateful(previous, next.code, &state)) break;
    previous = next.code;
    size += next.size;
  }
  return size;
}

std::string to_utf8(int32_t code) {
  std::array<uint8_t, kLongestCharacter> bytes{};
  const auto size = utf8proc_encode_char(code, bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

bool is_space(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return (code >= '\t' && code <= '\r') || code == 0x85 || category == UTF8PROC_CATEGORY_ZS ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

bool is_word_character(int32_t code) {
  const std::string_view category = utf8proc_category_string(code);
  return category.starts_with('L') || category.starts_with('M') || category == "Nd" || category == "Nl" ||
         category == "Pc" || code == 0x200C || code == 0x200D;
}

bool is_valid(std::string_view bytes) {
  while (const size_t size = try_first_character(bytes).size) bytes.remove_prefix(size);
  return bytes.empty();
}

std::string replace_invalid(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    size_t size = try_first_character(bytes).size;
    if (size > 0) {
      text += bytes.substr(0, size);
    } else {
      text += "\uFFFD";
      size = 1;
      while (size < bytes.size() && is_unfinished_character(bytes.substr(0, size + 1))) ++size;
    }
    bytes.remove_prefix(size);
  }
  return text;
}

}  // namespace ckpt::unicode
