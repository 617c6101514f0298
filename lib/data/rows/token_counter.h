#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tokenizer/tokenizer.h"

namespace ckpt::data {

/// How many tokens both start with.
int64_t common_length(std::span<const int32_t> first, std::span<const int32_t> second);

/// Finds where places in a text lie among its tokens, which a Tokenizer does not tell. It tokenises pieces of the text
/// again, each from the nearest place before it that is known to lie between two tokens.
class TokenCounter {
 public:
  /// The tokens before a place. The two counts differ where a token spans it.
  struct Count {
    int64_t whole = 0, begun = 0;
  };

  TokenCounter(const Tokenizer& tokenizer, std::string_view text, std::span<const int32_t> ids);

  /// `place` is a count of bytes, and at least that of the call before.
  Count count_to(size_t place);

 private:
  struct Boundary {
    size_t place = 0;
    int64_t tokens = 0;
  };

  std::vector<int32_t> encode_from(const Boundary& start, size_t place) const;
  Count count_by_spelling(std::span<const int32_t> prefix, int64_t first) const;

  const Tokenizer& tokenizer_;
  std::string_view text_;
  std::span<const int32_t> ids_;
  /// The text's start, and that of each added token. From these on, a piece has the tokens that it has in the text.
  std::vector<Boundary> anchors_;
  size_t anchor_ = 0;  ///< The last that lies at or before the place of the last call.
  Boundary known_;     ///< The last place asked for that lay between two tokens.
};

}  // namespace ckpt::data
