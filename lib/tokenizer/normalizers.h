#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "tokenizer/word_pattern.h"

namespace ckpt::tokenizer {

/// A step that rewrites a text before it is cut into words.
using Normalizer = std::function<std::string(std::string_view text)>;

namespace normalizers {

struct BertOptions {
  bool lower_case = true;
  bool strip_accents = true;
  bool split_chinese = true;  ///< Put spaces around each Chinese character.
};

/// Also drops control characters and turns all white space into spaces.
Normalizer bert(BertOptions options);

/// See CharMap. Throws std::invalid_argument if the table is damaged.
Normalizer precompiled(std::string_view table);

/// Leaves an empty text empty.
Normalizer prepend(std::string prefix);

/// `from` is not empty.
Normalizer replace(std::string from, std::string to);
Normalizer replace(WordPattern from, std::string to);

/// Drops white space at either end.
Normalizer strip(bool left, bool right);

}  // namespace normalizers
}  // namespace ckpt::tokenizer
