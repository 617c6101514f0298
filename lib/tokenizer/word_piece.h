#pragma once

#include "tokenizer/prefix_trie.h"
#include "tokenizer/subword_model.h"

namespace ckpt::tokenizer {

/// BERT's model: each word is cut from the left into the longest pieces, all but the first of which start with
/// `##`. A word that cannot be cut is one unknown token.
class WordPiece final : public SubwordModel {
 public:
  /// Throws std::invalid_argument if the unknown token is not a piece.
  WordPiece(std::vector<std::string> pieces, const std::string& unknown_token);

  const std::vector<std::string>& pieces() const override { return pieces_; }
  std::optional<int32_t> unknown_id() const override { return unknown_id_; }
  void encode(std::string_view word, std::vector<int32_t>& ids) const override;

 private:
  std::vector<std::string> pieces_;
  PrefixTrie first_pieces_;
  PrefixTrie later_pieces_;  ///< Without their `##`.
  int32_t unknown_id_;
};

}  // namespace ckpt::tokenizer
