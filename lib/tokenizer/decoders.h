#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tokenizer/normalizers.h"

namespace ckpt::tokenizer {

/// A step on the way from tokens to text: it rewrites or joins them in place. The text is what the last step leaves,
/// end to end.
using Decoder = std::function<void(std::vector<std::string>& tokens)>;

/// Drops the space before English punctuation and contractions.
std::string with_tidy_spaces(std::string text);

namespace decoders {

/// Turns each run of pieces such as `<0xC3>` into its text.
Decoder byte_fallback();

/// Joins all tokens, and reads each character as the byte that it spells.
Decoder byte_level();

/// Rewrites each token alone.
Decoder each_token(Normalizer rewrite);

/// Joins all tokens.
Decoder fuse();

/// Turns `mark` into spaces. With `drop_in_first`, the first token loses its marks instead.
Decoder metaspace(std::string mark, bool drop_in_first);

/// Puts a space between every two tokens, as a tokenizer with no decoder does.
Decoder spaces_between();

/// Drops up to `start` copies of `content`, which is not empty, from the start of each token, and `stop` from its end.
Decoder strip(std::string content, size_t start, size_t stop);

/// Every token but the first loses `prefix`, or else gains a space. `cleanup` then tidies its spaces.
Decoder word_piece(std::string prefix, bool cleanup);

}  // namespace decoders
}  // namespace ckpt::tokenizer
