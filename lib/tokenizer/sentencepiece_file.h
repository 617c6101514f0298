#pragma once

#include "tokenizer/vocabulary.h"

namespace ckpt::tokenizer {

/// The values are SentencePiece's own.
enum class SentencePieceType : uint8_t { kUnigram = 1, kBpe = 2 };

/// Reads the bytes of a `spiece.model` or `tokenizer.model`. Its symbols are the control pieces, which are special, and
/// the user-defined ones. Throws std::invalid_argument if the bytes are damaged or hold another type of model.
Vocabulary read_sentencepiece(const std::string& bytes, SentencePieceType expected);

/// A model's bytes for the library to run as they are, less any self-test. Throws std::invalid_argument if they are
/// damaged, also in a character map, whose offsets the library does not check.
std::string runnable_sentencepiece(const std::string& bytes);

}  // namespace ckpt::tokenizer
