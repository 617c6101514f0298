#pragma once

#include <unordered_map>

#include "tokenizer/subword_model.h"
#include "tokenizer/vocabulary.h"

namespace ckpt::tokenizer {

/// A character that is not a piece becomes its bytes, else the unknown token, else nothing.
struct BpeOptions {
  bool byte_fallback = false;
  std::string unknown_token;   ///< Empty if there is none.
  bool fuse_unknown = false;   ///< A run of such characters is one unknown token.
  bool ignore_merges = false;  ///< A word that is a piece needs no merges that lead to it.
};

/// Byte-pair encoding with a list of merges, which SentencePiece has no way to express: a word starts as its
/// characters, and neighbours merge in the order of the list.
class Bpe final : public SubwordModel {
 public:
  /// Throws std::invalid_argument if a merge or an option needs a piece that the vocabulary lacks.
  Bpe(std::vector<std::string> pieces, const Merges& merges, const BpeOptions& options);
  Bpe(const Bpe&) = delete;
  Bpe& operator=(const Bpe&) = delete;

  const std::vector<std::string>& pieces() const override { return pieces_; }
  std::optional<int32_t> unknown_id() const override { return unknown_id_; }
  void encode(std::string_view word, std::vector<int32_t>& ids) const override;

 private:
  struct Merge {
    int32_t rank = 0;
    int32_t id = 0;
  };

  std::optional<int32_t> id_of(std::string_view piece) const;

  /// Merges the word that `ids` holds from `first` on, in place.
  void merge(std::vector<int32_t>& ids, size_t first) const;

  std::vector<std::string> pieces_;
  BpeOptions options_;
  std::unordered_map<std::string_view, int32_t> id_of_piece_;  ///< Its keys point into `pieces_`.
  std::vector<std::optional<int32_t>> id_of_code_;             ///< Spares the first characters of Unicode a hash.
  std::vector<int32_t> id_of_byte_;                            ///< Empty without `byte_fallback`.
  std::optional<int32_t> unknown_id_;
  std::unordered_map<uint64_t, Merge> merges_;
};

}  // namespace ckpt::tokenizer
