#include "generate/token_scores.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace ckpt {
namespace {

constexpr int64_t kWholeVocabulary = std::numeric_limits<int32_t>::max();

/// Renormalising sees the bans and penalties among so many of the best tokens. The others have next to no probability.
constexpr int64_t kRenormalizedTokens = 512;

std::vector<int32_t> sorted_set(std::vector<int32_t> ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

bool is_too_short(const GenerationSettings& settings, const History& history) {
  if (settings.min_new_tokens) return history.new_tokens < *settings.min_new_tokens;
  return std::ssize(history.tokens) < settings.min_length.value_or(0);
}

std::vector<int32_t> banned_tokens(const GenerationSettings& settings, const History& history) {
  std::vector<int32_t> banned;
  if (is_too_short(settings, history)) banned = settings.eos_token_ids;
  const auto size = static_cast<size_t>(settings.no_repeat_ngram_size);
  for (size_t start = 0; size > 0 && start + size <= history.tokens.size(); ++start) {
    const std::span ngram = history.tokens.subspan(start, size);
    if (std::ranges::equal(ngram.first(size - 1), history.tokens.last(size - 1))) banned.push_back(ngram.back());
  }
  for (const std::span<const int32_t> word : settings.bad_words_ids) {
    const size_t before = word.size() - 1;
    const bool is_begun =
        word.size() <= history.tokens.size() && std::ranges::equal(word.first(before), history.tokens.last(before));
    if (before == 0 || is_begun) banned.push_back(word.back());
  }
  return sorted_set(std::move(banned));
}

/// Empty if the model is free to choose.
std::vector<int32_t> forced_tokens(const GenerationSettings& settings, const History& history) {
  if (history.is_last && !settings.forced_eos_token_ids.empty()) return sorted_set(settings.forced_eos_token_ids);
  if (history.tokens.size() == 1 && settings.forced_bos_token_id) return {*settings.forced_bos_token_id};
  return {};
}

bool renormalizes(const GenerationSettings& settings) {
  return settings.renormalize_logits && settings.num_beams > 1;
}

double probability_of(const std::vector<ScoredToken>& tokens) {
  double sum = 0;
  for (const ScoredToken& token : tokens) sum += std::exp(double{token.score});
  return sum;
}

/// `others` is the probability of the tokens that are still allowed and not among these.
void renormalize(std::vector<ScoredToken>& tokens, double others) {
  const double sum = probability_of(tokens) + others;
  if (sum <= 0) return;
  for (ScoredToken& token : tokens) token.score = static_cast<float>(token.score - std::log(sum));
}

std::vector<int32_t> penalised_tokens(const GenerationSettings& settings, const History& history) {
  if (settings.repetition_penalty == 1) return {};
  return sorted_set({history.tokens.begin(), history.tokens.end()});
}

/// Top-k and top-p leave each beam a token that does not end it.
int64_t fewest_sampled(const GenerationSettings& settings) {
  return settings.num_beams == 1 ? 1 : std::max<int64_t>(std::ssize(settings.eos_token_ids), 1) + 1;
}

/// How many of the best tokens it takes to hold `top_p` of the probability.
int64_t nucleus_size(const std::vector<ScoredToken>& tokens, double top_p) {
  const auto weight = [&](const ScoredToken& token) { return std::exp(double{token.score} - tokens.front().score); };
  double total = 0;
  for (const ScoredToken& token : tokens) total += weight(token);
  int64_t size = 0;
  for (double held = 0; size < std::ssize(tokens) && held < top_p * total; ++size) held += weight(tokens[size]);
  return size;
}

void narrow_for_sampling(const GenerationSettings& settings, std::vector<ScoredToken>& tokens) {
  const auto keep = [&](int64_t count) {
    tokens.resize(std::min(std::max(count, fewest_sampled(settings)), std::ssize(tokens)));
  };
  if (settings.top_k > 0) keep(settings.top_k);
  for (ScoredToken& token : tokens) token.score = static_cast<float>(token.score / settings.temperature);
  if (settings.top_p < 1) keep(nucleus_size(tokens, settings.top_p));
}

}  // namespace

int64_t candidates_needed(const GenerationSettings& settings, const History& history) {
  // A penalty below 1 is a reward, which can lift a token from anywhere.
  if (settings.repetition_penalty < 1 || (settings.do_sample && settings.top_k == 0)) return kWholeVocabulary;
  std::vector<int32_t> unreliable = penalised_tokens(settings, history);
  std::ranges::copy(banned_tokens(settings, history), std::back_inserter(unreliable));
  // All beams may go on from this row, and an end token takes none of their places.
  if (settings.num_beams > 1) std::ranges::copy(settings.eos_token_ids, std::back_inserter(unreliable));
  const int64_t taken = settings.do_sample ? std::max(settings.top_k, fewest_sampled(settings)) : settings.num_beams;
  return std::max(taken + std::ssize(sorted_set(std::move(unreliable))),
                  renormalizes(settings) ? kRenormalizedTokens : 0);
}

std::vector<ScoredToken> score_tokens(const GenerationSettings& settings, const History& history,
                                      const Candidates& candidates, int64_t row) {
  if (!std::isfinite(candidates.log_sums[row])) {
    throw RunError("the model's logits are not finite; check its weights, or run it in fp32");
  }
  std::vector<ScoredToken> tokens;
  for (const int32_t id : forced_tokens(settings, history)) tokens.push_back({id, 0});
  if (!tokens.empty()) {
    if (renormalizes(settings)) renormalize(tokens, 0);
    return tokens;
  }

  const float offset = settings.num_beams > 1 ? candidates.log_sums[row] : 0;
  const auto penalty = static_cast<float>(settings.repetition_penalty);
  const std::vector<int32_t> penalised = penalised_tokens(settings, history);
  const std::vector<int32_t> banned = banned_tokens(settings, history);
  double unseen = 1;  // The probability of the tokens that are no candidates.
  tokens.reserve(candidates.per_row);
  for (int64_t at = row * candidates.per_row; at < (row + 1) * candidates.per_row; ++at) {
    const int32_t id = candidates.ids[at];
    float score = candidates.logits[at] - offset;
    if (renormalizes(settings)) unseen -= std::exp(double{score});
    if (std::ranges::binary_search(penalised, id)) score = score < 0 ? score * penalty : score / penalty;
    if (std::ranges::binary_search(banned, id)) score = -std::numeric_limits<float>::infinity();
    tokens.push_back({id, score});
  }
  const auto is_better = [](const ScoredToken& left, const ScoredToken& right) {
    return left.score != right.score ? left.score > right.score : left.id < right.id;
  };
  if (!std::ranges::is_sorted(tokens, is_better)) std::ranges::sort(tokens, is_better);
  if (settings.do_sample) narrow_for_sampling(settings, tokens);
  if (renormalizes(settings)) renormalize(tokens, settings.do_sample ? 0 : std::max(unseen, 0.0));
  return tokens;
}

}  // namespace ckpt
