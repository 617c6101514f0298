#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tokenizer/added_tokens.h"

namespace ckpt::tokenizer {

using Merges = std::vector<std::pair<std::string, std::string>>;

/// What training a tokenizer produced, from whichever file holds it.
struct Vocabulary {
  std::vector<std::string> pieces{};   ///< By id.
  std::vector<double> scores{};        ///< For Unigram: a log probability for each piece.
  Merges merges{};                     ///< For BPE, in the order of their use. A SentencePiece model lists none.
  std::string char_map{};              ///< SentencePiece's `precompiled_charsmap` in Base64; may be empty.
  std::vector<AddedToken> symbols{};   ///< Added tokens, unless the settings list their own extra ones.
  std::vector<AddedToken> reserved{};  ///< Added tokens, whatever the settings list.
  std::string word_pattern{};          ///< The regular expression of a tekken.json; else empty.
  bool is_sentencepiece = false;       ///< It comes from a SentencePiece model.
};

}  // namespace ckpt::tokenizer
