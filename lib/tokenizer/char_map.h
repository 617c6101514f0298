#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ckpt::tokenizer {

/// SentencePiece's `precompiled_charsmap`: a table of replacements, for T5 close to NFKC.
class CharMap {
 public:
  /// An empty `table` replaces nothing. Throws std::invalid_argument if it is damaged.
  explicit CharMap(std::string_view table);

  /// Works cluster by cluster as Transformers does, which is not always what SentencePiece itself would give.
  std::string apply(std::string_view text) const;

 private:
  /// The replacement for the shortest rule that `text` starts with.
  std::optional<std::string_view> first_rule(std::string_view text) const;

  std::vector<uint32_t> units_;  ///< A double-array trie whose values are offsets into `replacements_`.
  std::string replacements_;     ///< Each ends in a zero byte.
};

}  // namespace ckpt::tokenizer
