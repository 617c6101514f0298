#include "tokenizer/byte_level_bpe.h"

#include "tokenizer/unicode.h"

namespace ckpt::tokenizer {
namespace {

/// A contraction; letters, digits or symbols with the space before them; or white space.
constexpr std::string_view kGpt2Word = R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// Such a byte is spelt as itself; the others take the characters from U+0100 on, in order.
bool is_visible_in_latin1(int32_t byte) {
  return (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
}

}  // namespace

ByteLevelBpe::ByteLevelBpe(BpeVocabulary vocabulary, ByteLevelOptions options)
    : table_(std::move(vocabulary)),
      options_(std::move(options)),
      splits_(options_.splits.begin(), options_.splits.end()),
      gpt2_words_(kGpt2Word) {
  int32_t next_stand_in = 0x100;
  for (int32_t byte = 0; byte < std::ssize(id_of_byte_); ++byte) {
    const int32_t character = is_visible_in_latin1(byte) ? byte : next_stand_in++;
    byte_of_character_[character] = static_cast<char>(byte);
    character_of_byte_[byte] = unicode::to_utf8(character);
    id_of_byte_[byte] = table_.id_of(character_of_byte_[byte]);
  }
}

std::string ByteLevelBpe::normalize(std::string_view text) const {
  return options_.compose ? unicode::to_nfc(text) : std::string(text);
}

void ByteLevelBpe::encode(std::string_view text, bool /*starts_text*/, std::vector<int32_t>& ids) const {
  encode_part(text, 0, ids);
}

void ByteLevelBpe::encode_part(std::string_view part, size_t split, std::vector<int32_t>& ids) const {
  if (split < splits_.size()) {
    for (const std::string_view inner : splits_[split].split(part)) encode_part(inner, split + 1, ids);
  } else if (options_.add_prefix_space && !part.starts_with(' ')) {
    encode_part(' ' + std::string(part), split, ids);
  } else if (options_.split_as_gpt2) {
    for (const std::string_view word : gpt2_words_.split(part)) encode_word(word, ids);
  } else {
    encode_word(part, ids);
  }
}

void ByteLevelBpe::encode_word(std::string_view word, std::vector<int32_t>& ids) const {
  if (options_.prefer_whole_words) {
    std::string piece;
    for (const unsigned char byte : word) piece += character_of_byte_[byte];
    if (const auto id = table_.id_of(piece)) {
      ids.push_back(*id);
      return;
    }
  }
  const size_t first = ids.size();
  for (const unsigned char byte : word) {
    if (id_of_byte_[byte]) ids.push_back(*id_of_byte_[byte]);
  }
  table_.merge(ids, first);
}

std::string ByteLevelBpe::bytes_of(std::string_view token) const {
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const auto [code, size] = unicode::first_character(rest);
    const auto found = byte_of_character_.find(code);
    if (found == byte_of_character_.end()) return std::string(token);  // An added token is plain text.
    bytes += found->second;
    rest.remove_prefix(size);
  }
  return bytes;
}

std::string ByteLevelBpe::join(std::span<const std::string_view> tokens) const {
  std::string bytes;
  for (const std::string_view token : tokens) bytes += bytes_of(token);
  return unicode::replace_invalid(bytes);
}

}  // namespace ckpt::tokenizer
