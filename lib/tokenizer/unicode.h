#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// UTF-8 text. Functions that read one character need a valid, non-empty text.
namespace ckpt::unicode {

struct Character {
  int32_t code = 0;
  size_t size = 0;  ///< In bytes.
};

Character first_character(std::string_view text);
Character last_character(std::string_view text);

/// Calls `visit(code, bytes)` for each character of a valid text.
template <typename Visit>
void for_each_character(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    const auto first_byte = static_cast<unsigned char>(text.front());
    const auto [code, size] = first_byte < 0x80 ? Character{first_byte, 1} : first_character(text);
    visit(code, text.substr(0, size));
    text.remove_prefix(size);
  }
}

/// The bytes in the first extended grapheme cluster.
size_t first_grapheme_size(std::string_view text);

std::string to_utf8(int32_t code);

std::string to_nfc(std::string_view text);
std::string to_nfd(std::string_view text);

/// The lower case of one character, which may be two characters.
std::string to_lower(int32_t code);

/// The general category, such as "Mn".
std::string_view category(int32_t code);

/// Unicode's White_Space property.
bool is_space(int32_t code);
std::string_view without_leading_space(std::string_view text);
std::string_view without_trailing_space(std::string_view text);

/// A letter, mark, digit, joiner or connector such as the underscore.
bool is_word_character(int32_t code);

bool is_valid(std::string_view bytes);

/// Puts one U+FFFD for each stray byte and each unfinished character, as Python and Rust do.
std::string replace_invalid(std::string_view bytes);

}  // namespace ckpt::unicode
