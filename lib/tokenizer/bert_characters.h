#pragma once

#include <cstdint>

/// The classes of characters that BERT's tokenizer tells apart.
namespace ckpt::tokenizer::bert {

/// Control, format and private characters other than tabs and line ends, and U+FFFD.
bool is_dropped(int32_t code);

/// A non-spacing mark.
bool is_accent(int32_t code);

/// Unicode's punctuation, and every ASCII symbol.
bool is_punctuation(int32_t code);

bool is_chinese(int32_t code);

}  // namespace ckpt::tokenizer::bert
