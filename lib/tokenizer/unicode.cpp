#include "tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>
#include "base/utf8.h"

namespace ckpt::unicode {
namespace {

constexpr size_t kLongestCharacter = 4;
constexpr size_t kLongestDecomposition = 8;  ///< In characters. No canonical one has more than four.

bool is_ascii(unsigned char byte) {
  return byte < 0x80;
}

/// The size is 0 if the bytes do not start with a whole, valid character.
Character try_first_character(std::string_view bytes) {
  if (!bytes.empty() && is_ascii(bytes[0])) return {bytes[0], 1};
  int32_t code = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(bytes.data()), std::ssize(bytes), &code);
  return {code, size > 0 ? static_cast<size_t>(size) : 0};
}

/// Whether continuation bytes would turn `start` into one character. Only its first two bytes can rule that out.
bool is_unfinished_character(std::string_view start) {
  std::string padded(start);
  padded.resize(kLongestCharacter, '\x80');
  return try_first_character(padded).size > start.size();
}

/// Marks that sit in the same place on a letter have the same class, and all other characters have 0.
int combining_class(int32_t code) {
  return utf8proc_get_property(code)->combining_class;
}

std::vector<int32_t> decomposed(std::string_view text) {
  std::vector<int32_t> codes;
  codes.reserve(text.size());
  std::array<int32_t, kLongestDecomposition> parts{};
  while (!text.empty()) {
    const auto [code, size] = first_character(text);
    const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + std::min(count, std::ssize(parts)));
    text.remove_prefix(size);
  }
  return codes;
}

/// Unicode's canonical order. utf8proc gets there by swapping neighbours, which is quadratic in a run of marks.
void sort_marks(std::vector<int32_t>& codes) {
  for (auto start = codes.begin(); start != codes.end();) {
    const auto end = std::ranges::find(start, codes.end(), 0, combining_class);
    if (end - start > 1) std::ranges::stable_sort(start, end, {}, combining_class);
    start = end == codes.end() ? end : end + 1;
  }
}

std::string normal_form(std::string_view text, utf8proc_option_t form) {
  if (std::ranges::all_of(text, is_ascii)) return std::string(text);
  std::vector<int32_t> codes = decomposed(text);
  sort_marks(codes);
  const auto count = std::ssize(codes);
  codes.push_back(0);  // Room for the zero that ends the UTF-8, which is written over the codes.
  const auto size = utf8proc_reencode(codes.data(), count, static_cast<utf8proc_option_t>(UTF8PROC_STABLE | form));
  return {reinterpret_cast<const char*>(codes.data()), static_cast<size_t>(size)};
}

}  // namespace

Character first_character(std::string_view text) {
  const Character character = try_first_character(text);
  return {character.code, std::max<size_t>(character.size, 1)};
}

Character last_character(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && continues_character(text[start])) --start;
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

std::string to_nfc(std::string_view text) {
  return normal_form(text, UTF8PROC_COMPOSE);
}

std::string to_nfd(std::string_view text) {
  return normal_form(text, UTF8PROC_DECOMPOSE);
}

std::string to_lower(int32_t code) {
  return code == U'İ' ? "i\u0307" : to_utf8(utf8proc_tolower(code));
}

std::string_view category(int32_t code) {
  return {utf8proc_category_string(code), 2};
}

bool is_space(int32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  return code == 0x85 || category(code).starts_with('Z');
}

std::string_view without_leading_space(std::string_view text) {
  while (!text.empty() && is_space(first_character(text).code)) {
    text.remove_prefix(first_character(text).size);
  }
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty() && is_space(last_character(text).code)) {
    text.remove_suffix(last_character(text).size);
  }
  return text;
}

bool is_word_character(int32_t code) {
  const std::string_view kind = category(code);
  return kind.starts_with('L') || kind.starts_with('M') || kind == "Nd" || kind == "Nl" || kind == "Pc" ||
         code == 0x200C || code == 0x200D;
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
