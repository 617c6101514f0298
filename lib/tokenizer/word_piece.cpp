#include "tokenizer/word_piece.h"

#include <algorithm>
#include <stdexcept>

#include "base/replace.h"
#include "base/text.h"
#include "tokenizer/bert_characters.h"
#include "tokenizer/spacing.h"
#include "tokenizer/unicode.h"

namespace ckpt::tokenizer {
namespace {

constexpr std::string_view kContinuation = "##";
constexpr size_t kMostWordCharacters = 100;

/// Calls `visit(code, bytes)` for each character.
template <typename Visit>
void for_each_character(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    const auto [code, size] = unicode::first_character(text);
    visit(code, text.substr(0, size));
    text.remove_prefix(size);
  }
}

bool is_too_long(std::string_view word) {
  if (word.size() <= kMostWordCharacters) return false;
  size_t characters = 0;
  for_each_character(word, [&](int32_t /*code*/, std::string_view /*bytes*/) { ++characters; });
  return characters > kMostWordCharacters;
}

/// By id; empty for a piece that can only start a word.
std::vector<std::string> continuations_of(const std::vector<std::string>& pieces) {
  std::vector<std::string> continuations;
  continuations.reserve(pieces.size());
  for (const std::string& piece : pieces) {
    continuations.push_back(piece.starts_with(kContinuation) ? piece.substr(kContinuation.size()) : "");
  }
  return continuations;
}

}  // namespace

WordPiece::WordPiece(std::vector<std::string> pieces, WordPieceOptions options)
    : pieces_(std::move(pieces)),
      options_(std::move(options)),
      first_pieces_(pieces_),
      later_pieces_(continuations_of(pieces_)),
      unknown_id_(static_cast<int32_t>(std::ranges::find(pieces_, options_.unknown_token) - pieces_.begin())) {
  if (unknown_id_ == std::ssize(pieces_)) {
    throw std::invalid_argument(concat("it lacks the unknown token \"", options_.unknown_token, '"'));
  }
}

std::string WordPiece::normalize(std::string_view text) const {
  std::string cleaned;
  for_each_character(text, [&](int32_t code, std::string_view bytes) {
    if (bert::is_dropped(code)) return;
    const bool stands_alone = options_.split_chinese && bert::is_chinese(code);
    if (stands_alone) cleaned += ' ';
    cleaned += unicode::is_space(code) ? " " : bytes;
    if (stands_alone) cleaned += ' ';
  });
  if (options_.strip_accents) cleaned = unicode::to_nfd(cleaned);
  std::string folded;
  for_each_character(cleaned, [&](int32_t code, std::string_view bytes) {
    if (options_.strip_accents && bert::is_accent(code)) return;
    if (!options_.lower_case) {
      folded += bytes;
    } else if (bytes.size() == 1) {
      folded += static_cast<char>(code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code);
    } else {
      folded += unicode::to_lower(code);
    }
  });
  return folded;
}

void WordPiece::encode(std::string_view text, bool /*starts_text*/, std::vector<int32_t>& ids) const {
  auto word_start = text.begin();
  for_each_character(text, [&](int32_t code, std::string_view bytes) {
    const bool is_punctuation = bert::is_punctuation(code);
    if (!is_punctuation && !unicode::is_space(code)) return;
    encode_word({word_start, bytes.begin()}, ids);
    if (is_punctuation) encode_word(bytes, ids);
    word_start = bytes.end();
  });
  encode_word({word_start, text.end()}, ids);
}

void WordPiece::encode_word(std::string_view word, std::vector<int32_t>& ids) const {
  const size_t first = ids.size();
  bool is_known = !is_too_long(word);
  for (const PrefixTrie* trie = &first_pieces_; is_known && !word.empty(); trie = &later_pieces_) {
    int32_t longest_id = 0;
    size_t longest_size = 0;
    trie->for_each_prefix(word, [&](int32_t id, size_t size) {
      longest_id = id;
      longest_size = size;
    });
    is_known = longest_size > 0;
    ids.push_back(longest_id);
    word.remove_prefix(longest_size);
  }
  if (is_known) return;
  ids.resize(first);
  ids.push_back(unknown_id_);
}

std::string WordPiece::join(std::span<const std::string_view> tokens) const {
  std::string text;
  for (size_t index = 0; index < tokens.size(); ++index) {
    std::string token(tokens[index]);
    if (index > 0) token = token.starts_with(kContinuation) ? token.substr(kContinuation.size()) : ' ' + token;
    text += replace_all(with_tidy_spaces(token), " do not", " don't");
  }
  return text;
}

}  // namespace ckpt::tokenizer
