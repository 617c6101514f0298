#include "eval/generation.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/error.h"
#include "base/json_file.h"
#include "base/limits.h"
#include "data/chat/chat_writer.h"
#include "generate/observed_tokens.h"

namespace ckpt {

void stop_after_an_answer(const DataSettings& data, const Tokenizer& tokenizer, GenerationSettings& settings) {
  const std::optional<int32_t> stop = data::make_chat_writer(data, tokenizer)->stop_id();
  if (stop && std::ranges::count(settings.eos_token_ids, *stop) == 0) settings.eos_token_ids.push_back(*stop);
}

void force_target_language(const Tokenizer& tokenizer, const ModelInputs& model, GenerationSettings& settings) {
  const std::optional<LanguageTokens> languages = tokenizer.language_tokens();
  if (!languages) return;
  // A language that follows the text is the decoder's start token, which the model has seen to.
  if (languages->target && !languages->follow_text) settings.forced_bos_token_id = languages->target;
  if (languages->follow_text ? model.decoder_start_id != tokenizer.end_id() : settings.forced_bos_token_id.has_value())
    return;
  throw InputError("this model must be told which language to write; set data.target_language to its code");
}

DecoderTraits decoder_traits(const ModelInputs& model) {
  return {model.encoder_decoder ? std::optional(model.decoder_start_id) : std::nullopt, model.position_limit};
}

Generation::Generation(const ModelInputs& model, GenerationSettings settings)
    : decoder_(decoder_traits(model)), settings_(std::move(settings)) {
  const auto require_known = [&](const char* key, int32_t id) {
    if (id < model.vocab_size) return;
    throw InputError("the model's ", key, " is ", id, ", outside its vocabulary of ", model.vocab_size,
                     "; correct that in ", kGenerationConfigFile, " or config.json");
  };
  require_known("forced_bos_token_id", settings_.forced_bos_token_id.value_or(0));
  for (const int32_t id : settings_.forced_eos_token_ids) require_known("forced_eos_token_id", id);
}

bool Generation::was_forced_to_end(size_t index, const TokenIds& output) const {
  return !settings_.forced_eos_token_ids.empty() &&
         std::ssize(output) == new_token_limit(settings_, decoder_, std::ssize(prompts_[index]), "");
}

void Generation::add_prompt(TokenIds prompt, const std::string& place) {
  most_new_tokens_ = std::max(most_new_tokens_, new_token_limit(settings_, decoder_, std::ssize(prompt), place));
  longest_prompt_ = std::max(longest_prompt_, std::ssize(prompt));
  prompts_.push_back(std::move(prompt));
}

int64_t Generation::most_at_once() const {
  const int64_t tokens_each = settings_.num_beams * (longest_prompt_ + most_new_tokens_);
  return std::min(std::ssize(prompts_), std::max<int64_t>(1, limits::kMostTokensAtOnce / tokens_each));
}

GenerationBounds Generation::bounds() const {
  std::vector<int64_t> lengths;
  lengths.reserve(prompts_.size());
  for (const TokenIds& prompt : prompts_) lengths.push_back(std::ssize(prompt));
  std::ranges::sort(lengths, std::greater());
  const auto longest = [lengths, most = most_at_once()](int64_t rows) {
    const std::vector first(lengths.begin(), lengths.begin() + std::min(rows, most));
    return RowSizes{first, first, {}};
  };
  return {longest, settings_.num_beams, most_new_tokens_};
}

bool Generation::run(Generator& generator, int64_t batch_size, Channel& ranks,
                     const std::function<void(size_t, const TokenIds&)>& take,
                     const std::function<bool()>& interrupted) const {
  batch_size = std::min(batch_size, most_at_once());
  const int workers = generator.works_alone() ? ranks.size() : 1;
  log::ProgressBar bar("generating");
  for (size_t done = 0; done < prompts_.size();) {
    const std::vector<TokenIds> own =
        run_batch(generator, static_cast<int64_t>(done) + ranks.rank() % workers * batch_size, batch_size, bar);
    const Json report{{"outputs", ranks.rank() < workers ? own : std::vector<TokenIds>()},
                      {"interrupted", interrupted()}};
    bool goes_on = true;
    log::ProgressBar::erase();
    for (const std::string& message : ranks.all_gather(report.dump())) {
      const Json of_rank = Json::parse(message);
      for (const Json& output : of_rank["outputs"]) take(done++, output.get<TokenIds>());
      goes_on = goes_on && of_rank["interrupted"] == false;
    }
    if (!goes_on) return false;
  }
  return true;
}

std::vector<TokenIds> Generation::run_batch(Generator& generator, int64_t first, int64_t batch_size,
                                            log::ProgressBar& bar) const {
  if (first >= std::ssize(prompts_)) return {};
  const std::span batch = std::span(prompts_).subspan(first, std::min(batch_size, std::ssize(prompts_) - first));
  std::vector<int64_t> indices(batch.size());
  std::iota(indices.begin(), indices.end(), first);
  generator.reserve(std::ssize(batch) * settings_.num_beams, most_new_tokens_);
  int64_t tokens = 0;
  ObservedTokens observed(generator, [&](std::span<const Continuation> /*rows*/) {
    bar.update(static_cast<double>(first) / static_cast<double>(prompts_.size()),
               concat(first, '/', prompts_.size(), " prompts done, ", batch.size(), " at token ", ++tokens));
  });
  return generate_tokens(observed, decoder_, settings_, batch, indices);
}

}  // namespace ckpt
