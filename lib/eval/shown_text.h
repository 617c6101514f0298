#pragma once

#include "tokenizer/tokenizer.h"

namespace ckpt {

/// What a user is shown of an output: its text without special tokens, but for those that set reasoning apart from the
/// answer.
std::string shown_text(const Tokenizer& tokenizer, std::span<const int32_t> ids);

}  // namespace ckpt
