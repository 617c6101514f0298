#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace ckpt::tokenizer {

struct BpeVocabulary {
  std::vector<std::string> pieces;
  std::vector<std::pair<std::string, std::string>> merges;  ///< In the order in which they apply.
};

/// Byte-pair encoding: neighbouring pieces merge in a learnt order.
class MergeTable {
 public:
  /// Throws std::invalid_argument if a merge involves a piece that the vocabulary lacks.
  explicit MergeTable(BpeVocabulary vocabulary);
  MergeTable(const MergeTable&) = delete;
  MergeTable& operator=(const MergeTable&) = delete;

  const std::vector<std::string>& pieces() const { return pieces_; }
  std::optional<int32_t> id_of(std::string_view piece) const;

  /// Merges the word that `ids` holds from `first` on, in place.
  void merge(std::vector<int32_t>& ids, size_t first) const;

 private:
  struct Merge {
    int32_t rank = 0;
    int32_t id = 0;
  };

  std::vector<std::string> pieces_;
  std::unordered_map<std::string_view, int32_t> id_of_piece_;  ///< Its keys point into `pieces_`.
  std::unordered_map<uint64_t, Merge> merges_;
};

/// The merges that Transformers derives from a SentencePiece vocabulary: every way to join two pieces into a third,
/// ranked by the id of the third.
BpeVocabulary with_implied_merges(std::vector<std::string> pieces);

}  // namespace ckpt::tokenizer
