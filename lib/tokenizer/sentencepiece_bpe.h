#pragma once

#include <memory>

#include "tokenizer/subword_model.h"
#include "tokenizer/vocabulary.h"

namespace ckpt::tokenizer {

/// The BPE of a SentencePiece model such as Llama 2's, which the sentencepiece library runs. Any two neighbours that
/// spell a piece merge, the lowest id first, and a character that is not a piece falls back to its bytes. Throws
/// std::invalid_argument if a byte has no piece.
std::unique_ptr<SubwordModel> make_sentencepiece_bpe(std::vector<std::string> pieces);

/// The same rule as a list for tokenizer.json: every way to join two pieces into a third, by the id of the third.
Merges implied_merges(const std::vector<std::string>& pieces);

}  // namespace ckpt::tokenizer
