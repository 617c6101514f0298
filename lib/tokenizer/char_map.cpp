#include "tokenizer/char_map.h"

#include <cstring>
#include <stdexcept>

#include "tokenizer/unicode.h"

namespace ckpt::tokenizer {
namespace {

/// Transformers looks up a longer grapheme cluster one character at a time.
constexpr size_t kLongestWholeCluster = 5;

/// A unit with this bit holds a value. Any other is a node: its label is in bits 0 to 7, bit 8 says that a key ends
/// there, bits 10 to 30 lead to its children, and bit 9 multiplies those by 256.
constexpr uint32_t kValueBit = 1U << 31U;

bool has_label(uint32_t unit, unsigned char byte) {
  return (unit & (kValueBit | 0xFFU)) == byte;
}

bool ends_key(uint32_t unit) {
  return (unit & 0x100U) != 0;
}

uint32_t children_mask(uint32_t unit) {
  return (unit >> 10U) * ((unit & 0x200U) != 0 ? 256 : 1);
}

}  // namespace

CharMap::CharMap(std::string_view table) {
  if (table.empty()) return;
  uint32_t trie_bytes = 0;
  std::memcpy(&trie_bytes, table.data(), std::min(table.size(), sizeof(trie_bytes)));
  if (trie_bytes < sizeof(uint32_t) || sizeof(trie_bytes) + trie_bytes > table.size()) {
    throw std::invalid_argument("its precompiled_charsmap is cut short");
  }
  table.remove_prefix(sizeof(trie_bytes));
  units_.resize(trie_bytes / sizeof(uint32_t));
  std::memcpy(units_.data(), table.data(), units_.size() * sizeof(uint32_t));
  replacements_ = table.substr(trie_bytes);
}

std::string CharMap::apply(std::string_view text) const {
  if (units_.empty()) return std::string(text);
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    std::string_view cluster = text.substr(0, unicode::first_grapheme_size(text));
    text.remove_prefix(cluster.size());
    if (const auto whole = cluster.size() <= kLongestWholeCluster ? first_rule(cluster) : std::nullopt) {
      result += *whole;
      continue;
    }
    while (!cluster.empty()) {
      const std::string_view character = cluster.substr(0, unicode::first_character(cluster).size);
      result += first_rule(character).value_or(character);
      cluster.remove_prefix(character.size());
    }
  }
  return result;
}

std::optional<std::string_view> CharMap::first_rule(std::string_view text) const {
  uint32_t position = children_mask(units_[0]);
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    position ^= byte;
    if (byte == 0 || position >= units_.size() || !has_label(units_[position], byte)) break;
    const uint32_t unit = units_[position];
    position ^= children_mask(unit);
    if (ends_key(unit) && position < units_.size()) {
      return replacements_.c_str() + std::min<size_t>(units_[position] & ~kValueBit, replacements_.size());
    }
  }
  return std::nullopt;
}

}  // namespace ckpt::tokenizer
