#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "data/chat/conversation.h"

namespace ckpt::data {

struct PairRow {
  std::string source, target;
  bool is_one_text = false;  ///< A decoder-only model gets the two tokenised together, as TRL does.
  bool is_composed = false;  ///< The source is made of several fields, so its start matters as much as its end.
  bool was_split = false;    ///< The file has the two as one text, so they may meet anywhere, even within a word.
};

struct TextRow {
  std::string text;
};

/// The numbers are as the file has them: not yet checked against the vocabulary.
struct TokenRow {
  std::vector<int64_t> input_ids;
  std::optional<std::vector<int64_t>> labels;
};

/// What a row means, whatever its form in the file.
using Row = std::variant<PairRow, TextRow, Conversation, TokenRow>;

/// A hash of all that comes before the row's first answer; of a plain text, of the whole. System turns and the
/// source prefix do not count, so that trying other ones holds the same rows out. The function can never change.
uint64_t prompt_hash(const Row& row, std::string_view source_prefix);

}  // namespace ckpt::data
