#pragma once

#include "tokenizer/added_tokens.h"
#include "tokenizer/unigram.h"

namespace ckpt::tokenizer {

/// The values are SentencePiece's own.
enum class SentencePieceType : uint8_t { kUnigram = 1, kBpe = 2 };

struct SentencePieceFile {
  UnigramVocabulary vocabulary;
  std::vector<AddedToken> symbols;  ///< The control pieces, which are special, and the user-defined ones.
};

/// Parses the bytes of a `spiece.model` or `tokenizer.model`. Throws std::invalid_argument if they are damaged or hold
/// another type of model.
SentencePieceFile parse_sentencepiece(const std::string& bytes, SentencePieceType expected);

}  // namespace ckpt::tokenizer
