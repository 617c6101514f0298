#pragma once

#include "generate/generation_settings.h"
#include "generate/next_tokens.h"

namespace ckpt {

/// What a search must know of its model.
struct DecoderTraits {
  std::optional<int32_t> start_token;  ///< Only for an encoder-decoder, whose decoder begins with this alone.
  std::optional<int64_t> positions;    ///< The most tokens that the decoder takes, if it has a limit.
};

/// The most tokens that a prompt of that length can get: what the settings allow, cut to the decoder's positions.
/// InputError that starts with `place` if the prompt is empty or leaves no room, or if its beams could grow too large.
int64_t new_token_limit(const GenerationSettings& settings, const DecoderTraits& decoder, int64_t prompt_length,
                        const std::string& place);

/// An output without the token that ended it, if one did. That token need not be special, yet is no part of the text.
std::span<const int32_t> without_end_token(std::span<const int32_t> output, std::span<const int32_t> end_ids);

/// Each prompt's new tokens, with the end token if one came. Greedy and beam search give what Transformers' `generate`
/// gives for that prompt alone. `indices` are the prompts' places in the whole input: they key the sampling, so that
/// it does not depend on how prompts are divided into batches or between ranks.
std::vector<std::vector<int32_t>> generate_tokens(NextTokens& model, const DecoderTraits& decoder,
                                                  const GenerationSettings& settings,
                                                  std::span<const std::vector<int32_t>> prompts,
                                                  std::span<const int64_t> indices);

}  // namespace ckpt
