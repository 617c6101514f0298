#pragma once

#include <array>
#include <unordered_map>

#include "tokenizer/merge_table.h"
#include "tokenizer/subword_model.h"
#include "tokenizer/word_pattern.h"

namespace ckpt::tokenizer {

struct ByteLevelOptions {
  bool compose = false;               ///< Normalise to NFC.
  std::vector<std::string> splits{};  ///< Patterns, each of which cuts the parts that the one before it leaves.
  bool add_prefix_space = false;      ///< Before each of those parts.
  bool split_as_gpt2 = true;          ///< Then cut each part into GPT-2's words.
  bool prefer_whole_words = false;    ///< `ignore_merges`: a word that is a piece needs no merges that lead to it.
};

/// The tokenizer of GPT-2, Llama 3 and Qwen: each word starts as its bytes, which then merge. Pieces are spelt with
/// one printable character for each byte.
class ByteLevelBpe final : public SubwordModel {
 public:
  /// Throws std::invalid_argument for a damaged vocabulary or pattern.
  ByteLevelBpe(BpeVocabulary vocabulary, ByteLevelOptions options);

  const std::vector<std::string>& pieces() const override { return table_.pieces(); }
  std::string normalize(std::string_view text) const override;
  void encode(std::string_view text, bool starts_text, std::vector<int32_t>& ids) const override;
  std::string join(std::span<const std::string_view> tokens) const override;

 private:
  /// Applies `splits_` from number `split` on.
  void encode_part(std::string_view part, size_t split, std::vector<int32_t>& ids) const;
  void encode_word(std::string_view word, std::vector<int32_t>& ids) const;
  std::string bytes_of(std::string_view token) const;

  MergeTable table_;
  ByteLevelOptions options_;
  std::vector<WordPattern> splits_;
  WordPattern gpt2_words_;
  std::array<std::string, 256> character_of_byte_;
  std::array<std::optional<int32_t>, 256> id_of_byte_;
  std::unordered_map<int32_t, char> byte_of_character_;
};

}  // namespace ckpt::tokenizer
