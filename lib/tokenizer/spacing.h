#pragma once

#include <string>
#include <string_view>

/// How tokenizers spell spaces, and how they restore them.
namespace ckpt::tokenizer {

/// Stands for a space in SentencePiece's pieces.
inline constexpr std::string_view kWordMark = "\u2581";

/// Drops the space before English punctuation and contractions.
std::string with_tidy_spaces(std::string text);

}  // namespace ckpt::tokenizer
