#include "tokenizer/unigram.h"

#include <algorithm>
#include <stdexcept>

#include "base/text.h"
#include "tokenizer/alphabets.h"
#include "tokenizer/unicode.h"

namespace ckpt::tokenizer {
namespace {

/// How far an unknown character scores below the rarest piece.
constexpr double kUnknownPenalty = 10;

}  // namespace

Unigram::Unigram(std::vector<std::string> pieces, std::vector<double> scores, int64_t unknown_id, bool byte_fallback)
    : pieces_(std::move(pieces)),
      scores_(std::move(scores)),
      trie_(pieces_),
      unknown_id_(static_cast<int32_t>(unknown_id)) {
  if (unknown_id < 0 || unknown_id >= std::ssize(pieces_)) {
    throw std::invalid_argument(concat("it has no piece with the unknown token's id, ", unknown_id));
  }
  unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
  for (size_t byte = 0; byte_fallback && byte < 256; ++byte) {
    const auto piece = std::ranges::find(pieces_, byte_piece(byte));
    if (piece == pieces_.end()) throw missing_byte_piece(byte);
    id_of_byte_.push_back(static_cast<int32_t>(piece - pieces_.begin()));
  }
}

void Unigram::encode(std::string_view word, std::vector<int32_t>& ids) const {
  // Viterbi: best[end] is the best cut of the first `end` bytes, given by its last piece.
  struct Cut {
    double score = 0;
    size_t start = 0;
    int32_t id = -1;
  };
  std::vector<Cut> best(word.size() + 1);
  for (size_t start = 0; start < word.size();) {
    const auto offer = [&](int32_t id, size_t size, double piece_score) {
      const double score = best[start].score + piece_score;
      Cut& cut = best[start + size];
      if (cut.id < 0 || score > cut.score) cut = {score, start, id};  // A tie keeps the longer last piece.
    };
    const size_t character_size = unicode::first_character(word.substr(start)).size;
    bool character_is_piece = false;
    trie_.for_each_prefix(word.substr(start), [&](int32_t id, size_t size) {
      offer(id, size, scores_[id]);
      character_is_piece |= size == character_size;
    });
    if (!character_is_piece) offer(unknown_id_, character_size, unknown_score_);
    start += character_size;
  }

  const auto first = std::ssize(ids);
  for (size_t end = word.size(); end > 0;) {
    const int32_t id = best[end].id;
    size_t start = best[end].start;
    while (id == unknown_id_ && best[start].id == unknown_id_) start = best[start].start;  // Such a run is one token.
    if (id == unknown_id_ && !id_of_byte_.empty() && word.substr(start, end - start) != pieces_[id]) {
      while (end > start) ids.push_back(id_of_byte_[static_cast<unsigned char>(word[--end])]);
    } else {
      ids.push_back(id);
    }
    end = start;
  }
  std::reverse(ids.begin() + first, ids.end());
}

}  // namespace ckpt::tokenizer
