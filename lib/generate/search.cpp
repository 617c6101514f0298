#include "generate/search.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/error.h"
#include "base/limits.h"
#include "base/random.h"
#include "generate/token_scores.h"

namespace ckpt {
namespace {

constexpr int64_t kDefaultNewTokens = 20;

/// Ranking by score plus this noise samples, without replacement, in proportion to exp(score).
double gumbel_noise(const RandomKey& key, int32_t token) {
  const RandomWords words = key.bits(static_cast<uint64_t>(token));
  const uint64_t bits = (uint64_t{words.x} << 32 | words.y) >> 12;
  return -std::log(-std::log((static_cast<double>(bits) + 0.5) * 0x1p-52));
}

struct Sequence {
  std::vector<int32_t> tokens;  ///< With the prompt or start token.
  float score = 0;
};

/// One way to lengthen a running sequence.
struct Choice {
  int32_t beam = 0;
  int32_t token = 0;
  float score = 0;
  double priority = 0;  ///< The score, with noise if sampling.
};

/// One prompt's search. Greedy search and plain sampling have one beam, and end with their first finished sequence.
class PromptSearch {
 public:
  PromptSearch(const GenerationSettings& settings, std::vector<int32_t> given, int64_t limit, int64_t index)
      : settings_(settings),
        limit_(limit),
        given_length_(std::ssize(given)),
        key_(RandomKey::root(settings.seed, RandomPurpose::kSampling).child(index)),
        running_{{std::move(given)}} {}

  /// None once the search has ended.
  int32_t rows() const { return static_cast<int32_t>(running_.size()); }

  int64_t count_needed() const {
    int64_t count = 0;
    for (const Sequence& beam : running_) count = std::max(count, candidates_needed(settings_, history_of(beam)));
    return count;
  }

  /// Takes one step with the rows from `first_row` on, and appends the rows that the next step needs.
  void advance(const Candidates& candidates, int32_t first_row, std::vector<Continuation>& next_rows) {
    std::vector<Choice> choices = best_choices(candidates, first_row);
    ++new_tokens_;
    const auto ends = [&](const Choice& choice) {
      return new_tokens_ == limit_ || std::ranges::count(settings_.eos_token_ids, choice.token) > 0;
    };
    // The choices after the first `num_beams` are only there to replace those that end.
    for (int64_t rank = 0; rank < std::min(settings_.num_beams, std::ssize(choices)); ++rank) {
      if (ends(choices[rank])) finish(extended(choices[rank]));
    }
    std::erase_if(choices, ends);
    keep_best(choices);
    if (!choices.empty() && is_settled(choices.front().score)) choices.clear();

    std::vector<Sequence> running;
    for (const Choice& choice : choices) {
      running.push_back(extended(choice));
      next_rows.push_back({first_row + choice.beam, choice.token});
    }
    running_ = std::move(running);
  }

  std::vector<int32_t> result() const {
    const std::vector<int32_t>& best = finished_.at(0).tokens;
    return {best.begin() + given_length_, best.end()};
  }

 private:
  History history_of(const Sequence& beam) const { return {beam.tokens, new_tokens_, new_tokens_ + 1 == limit_}; }

  std::vector<Choice> best_choices(const Candidates& candidates, int32_t first_row) const {
    std::vector<Choice> choices;
    for (int32_t beam = 0; beam < rows(); ++beam) {
      const RandomKey key = key_.child(new_tokens_).child(beam);
      // A lone beam's total would only round its scores together.
      const float total = settings_.num_beams > 1 ? running_[beam].score : 0;
      for (const auto [id, score] : score_tokens(settings_, history_of(running_[beam]), candidates, first_row + beam)) {
        const float sum = total + score;
        choices.push_back({beam, id, sum, sum + (settings_.do_sample ? gumbel_noise(key, id) : 0)});
      }
    }
    const int64_t per_beam = std::max<int64_t>(std::ssize(settings_.eos_token_ids), 1) + 1;
    const int64_t kept = std::min(settings_.num_beams == 1 ? 1 : per_beam * settings_.num_beams, std::ssize(choices));
    std::ranges::partial_sort(choices, choices.begin() + kept, {}, [](const Choice& choice) {
      return std::tuple(-choice.priority, choice.beam, choice.token);
    });
    choices.resize(kept);
    return choices;
  }

  Sequence extended(const Choice& choice) const {
    Sequence sequence{running_[choice.beam].tokens, choice.score};
    sequence.tokens.push_back(choice.token);
    return sequence;
  }

  void finish(Sequence sequence) {
    sequence.score = per_length(sequence.score, new_tokens_);
    finished_.push_back(std::move(sequence));
    keep_best(finished_);
  }

  template <typename Scored>
  void keep_best(std::vector<Scored>& items) const {
    std::ranges::stable_sort(items, std::greater(), &Scored::score);
    items.resize(std::min(settings_.num_beams, std::ssize(items)));
  }

  float per_length(float score, int64_t length) const {
    return score / static_cast<float>(std::pow(static_cast<double>(length), settings_.length_penalty));
  }

  bool is_settled(float best_running_score) const {
    if (std::ssize(finished_) < settings_.num_beams) return false;
    if (settings_.early_stopping == EarlyStopping::kAtOnce) return true;
    const bool longest_is_best =
        settings_.early_stopping == EarlyStopping::kWhenGainIsImpossible && settings_.length_penalty > 0;
    return per_length(best_running_score, longest_is_best ? limit_ : new_tokens_) <= finished_.back().score;
  }

  const GenerationSettings& settings_;
  int64_t limit_;
  int64_t given_length_;
  RandomKey key_;
  int64_t new_tokens_ = 0;
  std::vector<Sequence> running_;
  std::vector<Sequence> finished_;  ///< Best first, with the length penalty in their scores.
};

int64_t count_needed(const std::vector<PromptSearch>& searches) {
  int64_t count = 0;
  for (const PromptSearch& search : searches) count = std::max(count, search.count_needed());
  return count;
}

}  // namespace

std::span<const int32_t> without_end_token(std::span<const int32_t> output, std::span<const int32_t> end_ids) {
  const bool has_ended = !output.empty() && std::ranges::count(end_ids, output.back()) > 0;
  return has_ended ? output.first(output.size() - 1) : output;
}

int64_t new_token_limit(const GenerationSettings& settings, const DecoderTraits& decoder, int64_t prompt_length,
                        const std::string& place) {
  if (prompt_length == 0) throw InputError(place, " has no tokens to go on from; give it text, or remove it");
  const int64_t given = decoder.start_token ? 1 : prompt_length;
  if (decoder.positions && given >= *decoder.positions) {
    throw InputError(place, " has ", given, " tokens, which leaves none of the model's ", *decoder.positions,
                     " positions for output; shorten it");
  }
  const int64_t asked =
      settings.max_new_tokens.value_or(settings.max_length ? *settings.max_length - given : kDefaultNewTokens);
  if (asked < 1) {
    throw InputError(place, " has ", given, " tokens, which leaves none of the model's max_length of ", asked + given,
                     " for output; give --max-new-tokens");
  }
  const int64_t allowed = decoder.positions ? std::min(asked, *decoder.positions - given) : asked;
  if (settings.num_beams * (prompt_length + allowed) > limits::kMostTokensAtOnce) {
    throw InputError(place, " has ", prompt_length, " tokens and may get ", allowed, " more",
                     settings.num_beams > 1 ? concat(" in each of ", settings.num_beams, " beams") : "",
                     ", which is over the limit of ", limits::kMostTokensAtOnce,
                     " in all; lower --max-new-tokens or --num-beams, or in a config eval.max_new_tokens or "
                     "eval.num_beams");
  }
  return allowed;
}

std::vector<std::vector<int32_t>> generate_tokens(NextTokens& model, const DecoderTraits& decoder,
                                                  const GenerationSettings& settings,
                                                  std::span<const std::vector<int32_t>> prompts,
                                                  std::span<const int64_t> indices) {
  if (prompts.empty()) return {};
  std::vector<PromptSearch> searches;
  for (size_t at = 0; at < prompts.size(); ++at) {
    const int64_t limit =
        new_token_limit(settings, decoder, std::ssize(prompts[at]), concat("prompt ", indices[at] + 1));
    searches.emplace_back(settings, decoder.start_token ? std::vector{*decoder.start_token} : prompts[at], limit,
                          indices[at]);
  }

  Candidates candidates = model.start(prompts, count_needed(searches));
  while (true) {
    std::vector<Continuation> next_rows;
    int32_t first_row = 0;
    for (PromptSearch& search : searches) {
      const int32_t rows = search.rows();
      if (rows > 0) search.advance(candidates, first_row, next_rows);
      first_row += rows;
    }
    if (next_rows.empty()) break;
    candidates = model.extend(next_rows, count_needed(searches));
  }

  std::vector<std::vector<int32_t>> outputs;
  std::ranges::transform(searches, std::back_inserter(outputs), &PromptSearch::result);
  return outputs;
}

}  // namespace ckpt
