#pragma once

#include "tokenizer/unigram.h"

namespace ckpt::tokenizer {

struct SentencePieceFile {
  UnigramVocabulary vocabulary;
  std::vector<std::string> symbols;  ///< The control and user-defined pieces.
};

/// Parses the bytes of a `spiece.model`. Throws std::invalid_argument if they are damaged or not a Unigram model.
SentencePieceFile parse_sentencepiece(const std::string& bytes);

}  // namespace ckpt::tokenizer
