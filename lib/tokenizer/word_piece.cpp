#include "tokenizer/word_piece.h"

#include <algorithm>
#include <stdexcept>

#include "base/text.h"
#include "tokenizer/unicode.h"

namespace ckpt::tokenizer {
namespace {

constexpr std::string_view kContinuation = "##";
constexpr size_t kMostWordCharacters = 100;

bool is_too_long(std::string_view word) {
  if (word.size() <= kMostWordCharacters) return false;
  size_t characters = 0;
  unicode::for_each_character(word, [&](int32_t /*code*/, std::string_view /*bytes*/) { ++characters; });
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

WordPiece::WordPiece(std::vector<std::string> pieces, const std::string& unknown_token)
    : pieces_(std::move(pieces)),
      first_pieces_(pieces_),
      later_pieces_(continuations_of(pieces_)),
      unknown_id_(static_cast<int32_t>(std::ranges::find(pieces_, unknown_token) - pieces_.begin())) {
  if (unknown_id_ == std::ssize(pieces_)) {
    throw std::invalid_argument(concat("it lacks the unknown token \"", unknown_token, '"'));
  }
}

void WordPiece::encode(std::string_view word, std::vector<int32_t>& ids) const {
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

}  // namespace ckpt::tokenizer
