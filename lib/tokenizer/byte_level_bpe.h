#pragma once

#include <array>
#include <unordered_map>
#include <utility>

#include "tokenizer/subword_model.h"
#include "tokenizer/word_pattern.h"

namespace ckpt::tokenizer {

struct BpeVocabulary {
  std::vector<std::string> pieces;                          ///< Spelt with one printable character for each byte.
  std::vector<std::pair<std::string, std::string>> merges;  ///< In the order in which they apply.
};

/// GPT-2's tokenizer: each word starts as its bytes, and neighbours merge in a learnt order.
class ByteLevelBpe final : public SubwordModel {
 public:
  /// Throws std::invalid_argument if a merge involves a piece that the vocabulary lacks.
  ByteLevelBpe(BpeVocabulary vocabulary, bool add_prefix_space);

  const std::vector<std::string>& pieces() const override { return pieces_; }
  void encode(std::string_view text, std::vector<int32_t>& ids) const override;
  std::string join(std::span<const std::string_view> tokens) const override;

 private:
  struct Merge {
    int32_t rank = 0;
    int32_t id = 0;
  };

  /// Null if the two never merge.
  const Merge* find_merge(int32_t left, int32_t right) const;
  void encode_word(std::string_view word, std::vector<int32_t>& ids) const;
  std::string bytes_of(std::string_view token) const;

  std::vector<std::string> pieces_;
  std::array<int32_t, 256> id_of_byte_{};
  std::unordered_map<int32_t, char> byte_of_character_;
  std::unordered_map<uint64_t, Merge> merges_;
  WordPattern words_;
  bool add_prefix_space_;
};

}  // namespace ckpt::tokenizer
