#include "generate/token_scores.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace ckpt {
namespace {

constexpr int64_t kWholeVocabulary = std::numeric_limits<int32_t>::max();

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
  return sorted_set(std::move(banned));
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
  return taken + std::ssize(sorted_set(std::move(unreliable)));
}

std::vector<ScoredToken> score_tokens(const GenerationSettings& settings, const History& history,
                                      const Candidates& candidates, int64_t row) {
  if (!std::isfinite(candidates.log_sums[row])) {
    throw RunError("the model's logits are not finite; check its weights, or run it in fp32");
  }
  const float offset = settings.num_beams > 1 ? candidates.log_sums[row] : 0;
  const auto penalty = static_cast<float>(settings.repetition_penalty);
  const std::vector<int32_t> penalised = penalised_tokens(settings, history);
  const std::vector<int32_t> banned = banned_tokens(settings, history);

  std::vector<ScoredToken> tokens;
  tokens.reserve(candidates.per_row);
  for (int64_t at = row * candidates.per_row; at < (row + 1) * candidates.per_row; ++at) {
    const int32_t id = candidates.ids[at];
    float score = candidates.logits[at] - offset;
    if (std::ranges::binary_search(penalised, id)) score = score < 0 ? score * penalty : score / penalty;
    if (std::ranges::binary_search(banned, id)) score = -std::numeric_limits<float>::infinity();
    tokens.push_back({id, score});
  }
  const auto is_better = [](const ScoredToken& left, const ScoredToken& right) {
    return left.score != right.score ? left.score > right.score : left.id < right.id;
  };
  if (!std::ranges::is_sorted(tokens, is_better)) std::ranges::sort(tokens, is_better);
  if (settings.do_sample) narrow_for_sampling(settings, tokens);
  return tokens;
}

}  // namespace ckpt
