#pragma once

#include "tokenizer/json_fields.h"
#include "tokenizer/vocabulary.h"

namespace ckpt::tokenizer {

/// Mistral's tekken.json as a byte-level BPE: the special tokens, then the byte strings in the order of their ranks. A
/// fault is a std::invalid_argument or a SortedJson::exception.
Vocabulary read_tekken(const SortedJson& file);

}  // namespace ckpt::tokenizer
