#pragma once

#include "tokenizer/prefix_trie.h"
#include "tokenizer/subword_model.h"

namespace ckpt::tokenizer {

/// T5's model: a word is cut into the pieces with the highest total score. The sentencepiece library adds scores in
/// single precision and Transformers in double, so they choose differently between cuts that tie. This follows
/// Transformers.
class Unigram final : public SubwordModel {
 public:
  /// `scores` has a log probability for each piece. With `byte_fallback`, text that no piece covers is spelt by its
  /// bytes. Throws std::invalid_argument if `unknown_id` is that of no piece, or if such a byte has none.
  Unigram(std::vector<std::string> pieces, std::vector<double> scores, int64_t unknown_id, bool byte_fallback);

  const std::vector<std::string>& pieces() const override { return pieces_; }
  std::optional<int32_t> unknown_id() const override {
    return id_of_byte_.empty() ? std::optional(unknown_id_) : std::nullopt;
  }
  void encode(std::string_view word, std::vector<int32_t>& ids) const override;

 private:
  std::vector<std::string> pieces_;
  std::vector<double> scores_;
  PrefixTrie trie_;
  int32_t unknown_id_;
  double unknown_score_ = 0;
  std::vector<int32_t> id_of_byte_;  ///< Empty without `byte_fallback`.
};

}  // namespace ckpt::tokenizer
