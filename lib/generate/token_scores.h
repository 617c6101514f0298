#pragma once

#include "generate/generation_settings.h"
#include "generate/next_tokens.h"

/// What the settings do to one row's logits: penalties, bans, forced tokens, temperature, top-k and top-p.
namespace ckpt {

/// All that the decoder has been given in one row.
struct History {
  std::span<const int32_t> tokens;
  int64_t new_tokens = 0;  ///< How many of them, at the end, were generated.
  bool is_last = false;    ///< Whether the length limit allows only one more.
};

struct ScoredToken {
  int32_t id = 0;
  float score = 0;
};

/// The fewest of the model's best tokens that are sure to hold every token that the search could take.
int64_t candidates_needed(const GenerationSettings& settings, const History& history);

/// The row's tokens, best first. Scores start as log-probabilities in a beam search and as logits otherwise, which
/// matters to the repetition penalty. A banned token scores minus infinity.
std::vector<ScoredToken> score_tokens(const GenerationSettings& settings, const History& history,
                                      const Candidates& candidates, int64_t row);

}  // namespace ckpt
