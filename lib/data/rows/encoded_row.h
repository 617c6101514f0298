#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ckpt::data {

/// What a row lost to a length limit.
struct Losses {
  bool prompt_part = false;  ///< For an encoder-decoder model, the end of its source.
  bool answer_end = false;
  bool later_turns = false;
  bool everything = false;  ///< The markers around its prompt alone leave no room for an answer.

  bool any() const { return prompt_part || answer_end || later_turns || everything; }

  void add(const Losses& other) {
    prompt_part |= other.prompt_part;
    answer_end |= other.answer_end;
    later_turns |= other.later_turns;
    everything |= other.everything;
  }
};

struct EncodedRow {
  std::vector<int32_t> input_ids, labels;  ///< As in Example.
  Losses lost = {};
  int64_t whole_input = 0, whole_target = 0;  ///< Tokens before any cut. Only an encoder-decoder's row has the second.
  /// The file's own text of the last answer that is learnt. Nothing if the row has no such text.
  std::optional<std::string> reference = std::nullopt;
  uint64_t prompt_hash = 0;  ///< With a reference: of the whole text before it, whatever a cut leaves of that.
};

}  // namespace ckpt::data
