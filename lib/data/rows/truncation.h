#pragma once

#include <cstdint>
#include <span>

#include "data/rows/encoded_row.h"

namespace ckpt::data {

struct TokenRange {
  int64_t begin = 0, end = 0;

  int64_t size() const { return end - begin; }
};

/// How a decoder-only row with one answer is fitted to a limit.
struct CutRule {
  /// The parts of the prompt that may lose tokens, in order. The rest, such as role markers, always stays.
  std::span<const TokenRange> texts;
  bool cuts_middle = false;   ///< Whether a text loses its middle, rather than its start.
  bool spares_prompt = true;  ///< Whether the texts keep half of the room that the markers leave, if they need it.
};

/// The tokens before the first that is learnt; all of them if none is.
int64_t prompt_length(const EncodedRow& row);

/// The tokens of the longest.
int64_t greatest_length(std::span<const EncodedRow> rows);

/// Shortens the prompt's longest texts first, and then cuts the answer's end, with its end token, since the text does
/// not end there. The rows have one prompt, and all keep of it what the longest answer leaves room for.
void fit_to_limit(std::span<EncodedRow> rows, int64_t limit, const CutRule& rule);

}  // namespace ckpt::data
