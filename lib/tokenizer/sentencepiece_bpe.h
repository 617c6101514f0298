#pragma once

#include <array>

#include "tokenizer/merge_table.h"
#include "tokenizer/subword_model.h"

namespace ckpt::tokenizer {

/// Which stretches between added tokens get a word mark in front, unless they start with one.
enum class WordMarkPrefix : uint8_t { kNever, kFirst, kAlways };

struct SentencePieceBpeOptions {
  bool normalizer_adds_mark = false;     ///< Older files put a mark before every stretch, whatever it starts with,
  bool normalizer_marks_spaces = false;  ///< and turn spaces to marks before normalised added tokens are looked for.
  WordMarkPrefix prefix = WordMarkPrefix::kNever;
  bool strip_first_space = false;  ///< When decoding.
};

/// The tokenizer of Llama 2 and Vicuna: a whole text starts as its characters, which then merge. A character that is
/// not a piece falls back to its bytes, `<0x00>` to `<0xFF>`.
class SentencePieceBpe final : public SubwordModel {
 public:
  /// Throws std::invalid_argument for a damaged vocabulary, or one that lacks a byte.
  SentencePieceBpe(BpeVocabulary vocabulary, SentencePieceBpeOptions options);

  const std::vector<std::string>& pieces() const override { return table_.pieces(); }
  std::string normalize(std::string_view text) const override;
  void encode(std::string_view text, bool starts_text, std::vector<int32_t>& ids) const override;
  std::string join(std::span<const std::string_view> tokens) const override;

 private:
  void append_character(std::string_view character, std::vector<int32_t>& ids) const;

  MergeTable table_;
  SentencePieceBpeOptions options_;
  std::array<int32_t, 256> id_of_byte_{};
  std::unordered_map<std::string, char> byte_of_piece_;
};

}  // namespace ckpt::tokenizer
