#pragma once

#include "tokenizer/tokenizer_files.h"
#include "tokenizer/vocabulary.h"

/// Which files each class takes its vocabulary from, and what it adds to it: the values of
/// `TokenizerClass::read_vocabulary`.
namespace ckpt::tokenizer {

inline constexpr int kFairseqUnknownId = 3;

Vocabulary bert_vocabulary(TokenizerFiles& files);
Vocabulary byte_level_vocabulary(TokenizerFiles& files);
Vocabulary generic_vocabulary(TokenizerFiles& files);
Vocabulary llama_vocabulary(TokenizerFiles& files);
Vocabulary mbart50_vocabulary(TokenizerFiles& files);
Vocabulary mbart_vocabulary(TokenizerFiles& files);
Vocabulary nllb_vocabulary(TokenizerFiles& files);
Vocabulary t5_vocabulary(TokenizerFiles& files);

}  // namespace ckpt::tokenizer
