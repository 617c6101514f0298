#pragma once

#include "tokenizer/tokenizer_files.h"
#include "tokenizer/vocabulary.h"

/// The steps that each class builds around its vocabulary: the values of `TokenizerClass::describe_steps`.
namespace ckpt::tokenizer {

SortedJson bert_steps(const TokenizerFiles& files, const Vocabulary& vocabulary);
SortedJson gemma_steps(const TokenizerFiles& files, const Vocabulary& vocabulary);
SortedJson generic_steps(const TokenizerFiles& files, const Vocabulary& vocabulary);
SortedJson gpt2_steps(const TokenizerFiles& files, const Vocabulary& vocabulary);
SortedJson llama_steps(const TokenizerFiles& files, const Vocabulary& vocabulary);
SortedJson mbart50_steps(const TokenizerFiles& files, const Vocabulary& vocabulary);
SortedJson mbart_steps(const TokenizerFiles& files, const Vocabulary& vocabulary);
SortedJson nllb_steps(const TokenizerFiles& files, const Vocabulary& vocabulary);
SortedJson qwen2_steps(const TokenizerFiles& files, const Vocabulary& vocabulary);
SortedJson qwen3_5_steps(const TokenizerFiles& files, const Vocabulary& vocabulary);
SortedJson t5_steps(const TokenizerFiles& files, const Vocabulary& vocabulary);

}  // namespace ckpt::tokenizer
