#pragma once

#include "base/log.h"
#include "comm/channel.h"
#include "generate/search.h"
#include "plan/estimate.h"
#include "tokenizer/tokenizer.h"

namespace ckpt {

using TokenIds = std::vector<int32_t>;

/// Makes the token that closes an assistant's turn one of those that end a text.
void stop_after_an_answer(const DataSettings& data, const Tokenizer& tokenizer, GenerationSettings& settings);

/// Makes a multilingual model write in the target language. InputError if neither the tokenizer nor the model has one.
void force_target_language(const Tokenizer& tokenizer, const ModelInputs& model, GenerationSettings& settings);

DecoderTraits decoder_traits(const ModelInputs& model);

/// Prompts for one model, and how to continue them.
class Generation {
 public:
  /// InputError if the settings force a token that the model lacks.
  Generation(const ModelInputs& model, GenerationSettings settings);

  /// InputError that starts with `place` if the prompt leaves no room for a token.
  void add_prompt(TokenIds prompt, const std::string& place);

  const std::vector<TokenIds>& prompts() const { return prompts_; }
  GenerationBounds bounds() const;

  /// Whether the length limit chose that prompt's last token, so that an end token there is not the model's own.
  bool was_forced_to_end(size_t index, const TokenIds& output) const;

  /// The most prompts in one batch, whatever size is asked for.
  int64_t most_at_once() const;

  /// Batches are cut in the same way for any number of ranks, which share them out unless the generator is split.
  /// `take(index, new tokens)` is called on every rank, in order. Returns false if `interrupted` was true on any rank
  /// after a batch.
  bool run(Generator& generator, int64_t batch_size, Channel& ranks,
           const std::function<void(size_t, const TokenIds&)>& take, const std::function<bool()>& interrupted) const;

 private:
  std::vector<TokenIds> run_batch(Generator& generator, int64_t first, int64_t batch_size, log::ProgressBar& bar) const;

  DecoderTraits decoder_;
  GenerationSettings settings_;
  std::vector<TokenIds> prompts_;
  int64_t longest_prompt_ = 0;
  int64_t most_new_tokens_ = 1;
};

}  // namespace ckpt
