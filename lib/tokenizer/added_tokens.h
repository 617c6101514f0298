#pragma once

#include <optional>

#include "tokenizer/prefix_trie.h"

namespace ckpt::tokenizer {

/// A string that becomes one token wherever it appears, such as `</s>` or `<extra_id_0>`.
struct AddedToken {
  std::string content;
  bool normalized = false;   ///< Looked for in the normalised text, not the raw one.
  bool single_word = false;  ///< Not when it touches a word character.
  bool strip_left = false;   ///< Swallows the white space before it.
  bool strip_right = false;
  bool special = false;  ///< Left out of a text that is decoded without special tokens.
  int32_t id = 0;
};

/// Cuts a text at added tokens: the leftmost first, and of those the longest.
class AddedTokenSplitter {
 public:
  /// Plain text, which may be empty, and the token after it. Only the last segment has no token.
  struct Segment {
    std::string_view text;
    std::optional<int32_t> token_id;
  };

  explicit AddedTokenSplitter(std::vector<AddedToken> tokens);

  std::vector<Segment> split(std::string_view text) const;

 private:
  std::vector<AddedToken> tokens_;
  PrefixTrie trie_;
};

}  // namespace ckpt::tokenizer
