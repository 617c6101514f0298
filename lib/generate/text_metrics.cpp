#include "generate/text_metrics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/replace.h"

namespace ckpt {
namespace {

using Words = std::vector<std::string>;

/// What Python's str.split and str.strip take for white space.
constexpr auto kSpaces = std::to_array<std::string_view>(
    {" ",      "\t",     "\n",     "\v",     "\f",     "\r",     "\x1c",   "\x1d",   "\x1e",   "\x1f",
     "\u0085", "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006",
     "\u2007", "\u2008", "\u2009", "\u200a", "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"});

/// The bytes of the space that starts the text, or 0.
size_t leading_space(std::string_view text) {
  const auto* space = std::ranges::find_if(kSpaces, [&](std::string_view known) { return text.starts_with(known); });
  return space == kSpaces.end() ? 0 : space->size();
}

size_t trailing_space(std::string_view text) {
  const auto* space = std::ranges::find_if(kSpaces, [&](std::string_view known) { return text.ends_with(known); });
  return space == kSpaces.end() ? 0 : space->size();
}

std::string_view trimmed(std::string_view text) {
  while (const size_t size = leading_space(text)) text.remove_prefix(size);
  while (const size_t size = trailing_space(text)) text.remove_suffix(size);
  return text;
}

Words split_at_spaces(std::string_view text) {
  Words words(1);
  while (!text.empty()) {
    const size_t space = leading_space(text);
    if (space == 0) words.back() += text.front();
    if (space > 0 && !words.back().empty()) words.emplace_back();
    text.remove_prefix(std::max<size_t>(space, 1));
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

bool is_digit(char byte) {
  return byte >= '0' && byte <= '9';
}

Words rouge_words(std::string_view text) {
  // The Kelvin sign and the dotted capital I are the only other characters whose lower case holds an ASCII letter.
  std::string lower = replace_all(replace_all(text, "\u212a", "k"), "\u0130", "i ");
  for (char& byte : lower) {
    if (byte >= 'A' && byte <= 'Z') byte = static_cast<char>(byte - 'A' + 'a');
    if (!is_digit(byte) && (byte < 'a' || byte > 'z')) byte = ' ';
  }
  return split_at_spaces(lower);
}

enum class Side : uint8_t { kFirst, kSecond };

/// Puts spaces around one byte of each matching pair. Pairs do not overlap, as in a regular expression's replacement.
std::string set_apart(std::string_view text, Side side, bool (*matches)(char, char)) {
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    if (at + 1 == text.size() || !matches(text[at], text[at + 1])) {
      result += text[at];
      continue;
    }
    const char first = text[at];
    const char second = text[++at];
    result += side == Side::kFirst ? std::string{' ', first, ' ', second} : std::string{first, ' ', second, ' '};
  }
  return result;
}

bool is_point(char byte) {
  return byte == '.' || byte == ',';
}

/// The tokens of WMT's mteval-v13a.
Words bleu_words(std::string_view text) {
  constexpr std::string_view kSymbols = R"(!"#$%&()*+/:;<=>?@[\]^_`{|}~)";
  constexpr auto kReplacements = std::to_array<std::array<std::string_view, 2>>(
      {{"<skipped>", ""}, {"-\n", ""}, {"&quot;", "\""}, {"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}});
  std::string plain(trimmed(text));
  for (const auto& [from, to] : kReplacements) plain = replace_all(plain, from, to);

  std::string spaced = " ";
  for (const char byte : plain) {
    spaced += kSymbols.find(byte) == std::string_view::npos ? std::string{byte} : std::string{' ', byte, ' '};
  }
  spaced += ' ';
  spaced =
      set_apart(spaced, Side::kSecond, [](char first, char second) { return !is_digit(first) && is_point(second); });
  spaced =
      set_apart(spaced, Side::kFirst, [](char first, char second) { return is_point(first) && !is_digit(second); });
  spaced = set_apart(spaced, Side::kSecond, [](char first, char second) { return is_digit(first) && second == '-'; });
  return split_at_spaces(spaced);
}

double count_ngrams(const Words& words, size_t order) {
  return words.size() < order ? 0 : static_cast<double>(words.size() - order + 1);
}

/// Each n-gram counts as often as it occurs in the text that has fewer of it.
double shared_ngrams(const Words& left, const Words& right, size_t order) {
  const auto sorted_ngrams = [&](const Words& words) {
    Words ngrams;
    for (size_t start = 0; start + order <= words.size(); ++start) {
      std::string& ngram = ngrams.emplace_back();
      for (const std::string& word : std::span(words).subspan(start, order)) ngram.append(word).append(" ");
    }
    std::ranges::sort(ngrams);
    return ngrams;
  };
  Words shared;
  std::ranges::set_intersection(sorted_ngrams(left), sorted_ngrams(right), std::back_inserter(shared));
  return static_cast<double>(shared.size());
}

double longest_common_subsequence(const Words& left, const Words& right) {
  std::vector<int32_t> previous(right.size() + 1);
  std::vector<int32_t> current(right.size() + 1);
  for (const std::string& word : left) {
    for (size_t at = 0; at < right.size(); ++at) {
      current[at + 1] = word == right[at] ? previous[at] + 1 : std::max(previous[at + 1], current[at]);
    }
    std::swap(previous, current);
  }
  return previous.back();
}

double f_measure(double shared, const Words& predicted, const Words& expected, size_t order) {
  return shared == 0 ? 0 : 2 * shared / (count_ngrams(predicted, order) + count_ngrams(expected, order));
}

double mean(double sum, size_t rows) {
  return rows == 0 ? 0 : sum / static_cast<double>(rows);
}

}  // namespace

double exact_match(std::span<const std::string> predictions, std::span<const std::string> references) {
  double matches = 0;
  for (size_t row = 0; row < predictions.size(); ++row) {
    if (trimmed(predictions[row]) == trimmed(references[row])) ++matches;
  }
  return mean(matches, predictions.size());
}

RougeScores rouge(std::span<const std::string> predictions, std::span<const std::string> references) {
  const size_t rows = predictions.size();
  RougeScores sums;
  for (size_t row = 0; row < rows; ++row) {
    const Words predicted = rouge_words(predictions[row]);
    const Words expected = rouge_words(references[row]);
    sums.rouge1 += f_measure(shared_ngrams(predicted, expected, 1), predicted, expected, 1);
    sums.rouge2 += f_measure(shared_ngrams(predicted, expected, 2), predicted, expected, 2);
    sums.rouge_l += f_measure(longest_common_subsequence(predicted, expected), predicted, expected, 1);
  }
  return {mean(sums.rouge1, rows), mean(sums.rouge2, rows), mean(sums.rouge_l, rows)};
}

double bleu(std::span<const std::string> predictions, std::span<const std::string> references) {
  constexpr size_t kOrders = 4;
  std::array<double, kOrders> shared{};
  std::array<double, kOrders> total{};
  double expected_words = 0;
  for (size_t row = 0; row < predictions.size(); ++row) {
    const Words predicted = bleu_words(predictions[row]);
    const Words expected = bleu_words(references[row]);
    expected_words += count_ngrams(expected, 1);
    for (size_t order = 1; order <= kOrders; ++order) {
      shared[order - 1] += shared_ngrams(predicted, expected, order);
      total[order - 1] += count_ngrams(predicted, order);
    }
  }
  if (shared.front() == 0 || total.back() == 0) return 0;

  double log_precisions = 0;
  double credit_for_no_match = 1;
  for (size_t at = 0; at < kOrders; ++at) {
    if (shared[at] == 0) credit_for_no_match /= 2;
    log_precisions += std::log((shared[at] == 0 ? credit_for_no_match : shared[at]) / total[at]);
  }
  const double log_brevity = std::min(0.0, 1 - expected_words / total.front());
  return 100 * std::exp(log_brevity + log_precisions / kOrders);
}

}  // namespace ckpt
