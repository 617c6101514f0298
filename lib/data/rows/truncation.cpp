#include "data/rows/truncation.h"

#include <algorithm>
#include <numeric>

#include "data/dataset.h"

namespace ckpt::data {
namespace {

/// How many tokens each text keeps of `total`: short ones all theirs, and the others equal shares of the rest.
std::vector<int64_t> share_out(std::span<const TokenRange> texts, int64_t total) {
  std::vector<size_t> by_size(texts.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, {}, [&](size_t index) { return texts[index].size(); });
  std::vector<int64_t> kept(texts.size());
  int64_t left = std::ssize(texts);
  for (const size_t index : by_size) {
    kept[index] = std::min(texts[index].size(), total / left--);
    total -= kept[index];
  }
  return kept;
}

void shorten(std::vector<int32_t>& tokens, std::span<const int64_t> kept, const CutRule& rule) {
  std::vector<int32_t> shorter;
  int64_t from = 0;
  for (size_t index = 0; index < kept.size(); ++index) {
    const TokenRange& text = rule.texts[index];
    const int64_t head = rule.cuts_middle ? (kept[index] + 1) / 2 : 0;
    shorter.insert(shorter.end(), tokens.begin() + from, tokens.begin() + text.begin + head);
    from = text.end - (kept[index] - head);
  }
  shorter.insert(shorter.end(), tokens.begin() + from, tokens.end());
  tokens = std::move(shorter);
}

}  // namespace

int64_t prompt_length(const EncodedRow& row) {
  return std::ranges::find_if(row.labels, [](int32_t label) { return label != kIgnoredLabel; }) - row.labels.begin();
}

int64_t greatest_length(std::span<const EncodedRow> rows) {
  int64_t length = 0;
  for (const EncodedRow& row : rows) length = std::max(length, std::ssize(row.input_ids));
  return length;
}

void fit_to_limit(std::span<EncodedRow> rows, int64_t limit, const CutRule& rule) {
  if (greatest_length(rows) <= limit) return;
  int64_t text_tokens = 0;
  for (const TokenRange& text : rule.texts) text_tokens += text.size();
  const int64_t prompt = prompt_length(rows.front());
  const int64_t answer = greatest_length(rows) - prompt;
  const int64_t room = limit - (prompt - text_tokens);
  const int64_t least_room = rule.spares_prompt && answer > 0 && text_tokens > 0 ? 2 : 1;
  if (rule.spares_prompt && room < least_room) {
    for (EncodedRow& row : rows) row.lost.everything = true;
    return;
  }
  const int64_t kept = std::min(text_tokens, std::max(rule.spares_prompt ? room / 2 : 0, room - answer));
  const std::vector<int64_t> shares = share_out(rule.texts, kept);
  for (EncodedRow& row : rows) {
    row.lost.prompt_part = kept < text_tokens;
    row.lost.answer_end = kept + std::ssize(row.input_ids) - prompt > room;
    for (std::vector<int32_t>* tokens : {&row.input_ids, &row.labels}) {
      shorten(*tokens, shares, rule);
      if (row.lost.answer_end) tokens->resize(limit);
    }
  }
}

}  // namespace ckpt::data
