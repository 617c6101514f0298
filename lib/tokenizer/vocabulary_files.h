#pragma once

#include "tokenizer/tokenizer_files.h"
#include "tokenizer/vocabulary.h"

/// The vocabularies in JSON and text files. A fault is a std::invalid_argument or a SortedJson::exception.
namespace ckpt::tokenizer {

/// The model of a tokenizer.json: "Unigram", "BPE" or "WordPiece", which old files leave unsaid. Refuses any other.
std::string model_type_of(const SortedJson& file);

Vocabulary read_tokenizer_json(const SortedJson& file);
std::vector<std::string> read_vocab_json(TokenizerFiles& files);
Vocabulary read_vocab_json_and_merges(TokenizerFiles& files);
Vocabulary read_vocab_txt(TokenizerFiles& files);

}  // namespace ckpt::tokenizer
