#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "tokenizer/word_pattern.h"

namespace ckpt::tokenizer {

/// Takes words in order. A word is not empty, and is valid only during the call.
using WordSink = std::function<void(std::string_view word)>;

/// A step that cuts a text, or a word of the step before it, into words, which it may also spell differently. `text` is
/// not empty. `starts_text`: no added token came before it.
using PreTokenizer = std::function<void(std::string_view text, bool starts_text, const WordSink& sink)>;

/// Which stretches between added tokens get a word mark in front, unless they start with one.
enum class PrependScheme : uint8_t { kNever, kFirst, kAlways };

namespace pre_tokenizers {

/// Cuts at white space, which it drops, and around each punctuation mark.
PreTokenizer bert();

/// Spells each byte with one printable character. `use_regex` first cuts the text into GPT-2's words.
PreTokenizer byte_level(bool add_prefix_space, bool use_regex);

/// Turns spaces into `mark`, a single character. With `split`, each mark starts a word.
PreTokenizer metaspace(std::string mark, PrependScheme scheme, bool split);

/// Each match is a word, and so is what lies between two.
PreTokenizer split(WordPattern pattern);

/// The matches are words and the rest is dropped, or without `keep_matches` the other way round.
PreTokenizer split_and_drop(WordPattern pattern, bool keep_matches);

/// A match ends the word before it. One that follows another match is a word of its own.
PreTokenizer split_after(WordPattern pattern);

/// Cuts at white space, which it drops.
PreTokenizer whitespace_split();

}  // namespace pre_tokenizers
}  // namespace ckpt::tokenizer
