#include "data/rows/token_counter.h"

#include <algorithm>

namespace ckpt::data {

int64_t common_length(std::span<const int32_t> first, std::span<const int32_t> second) {
  return std::ranges::mismatch(first, second).in1 - first.begin();
}

TokenCounter::TokenCounter(const Tokenizer& tokenizer, std::string_view text, std::span<const int32_t> ids)
    : tokenizer_(tokenizer), text_(text), ids_(ids), anchors_(1) {
  size_t searched = 0;
  for (int64_t index = 0; index < std::ssize(ids); ++index) {
    // The unknown token stands for other text than its own spelling.
    if (!tokenizer.is_added_token(ids[index]) || ids[index] == tokenizer.unknown_id()) continue;
    const std::string spelling = tokenizer.decode(ids.subspan(index, 1));
    const size_t place = text.find(spelling, searched);
    if (place == std::string_view::npos || spelling.empty()) break;  // It is matched after normalisation.
    anchors_.push_back({place, index});
    searched = place + spelling.size();
  }
}

std::vector<int32_t> TokenCounter::encode_from(const Boundary& start, size_t place) const {
  return tokenizer_.encode(text_.substr(start.place, place - start.place));
}

TokenCounter::Count TokenCounter::count_to(size_t place) {
  while (anchor_ + 1 < anchors_.size() && anchors_[anchor_ + 1].place <= place) ++anchor_;
  const Boundary& anchor = anchors_[anchor_];
  const Boundary start = known_.place > anchor.place ? known_ : anchor;
  // A piece alone mostly gives the tokens that it has in the text, even if it starts at no anchor.
  const std::vector<int32_t> piece = encode_from(start, place);
  const bool matches = common_length(piece, ids_.subspan(start.tokens)) == std::ssize(piece);
  const int64_t tokens = start.tokens + std::ssize(piece);
  const Count count = matches ? Count{tokens, tokens} : count_by_spelling(encode_from(anchor, place), anchor.tokens);
  if (count.whole == count.begun) known_ = {place, count.whole};
  return count;
}

/// `prefix` is a piece that starts at token `first`. Its last word may be cut otherwise than it is in the text.
TokenCounter::Count TokenCounter::count_by_spelling(std::span<const int32_t> prefix, int64_t first) const {
  const int64_t common = common_length(prefix, ids_.subspan(first));
  const size_t wanted = tokenizer_.decode(prefix.subspan(common)).size();
  const int64_t same = first + common;
  int64_t begun = same;
  size_t spelt = 0;
  while (spelt < wanted && begun < std::ssize(ids_)) {
    ++begun;
    spelt = tokenizer_.decode(ids_.subspan(same, begun - same)).size();
  }
  return {spelt > wanted ? begun - 1 : begun, begun};
}

}  // namespace ckpt::data
