#include "eval/text_scorer.h"

#include "base/error.h"
#include "base/log.h"
#include "metrics/chrf.h"
#include "metrics/labels.h"
#include "metrics/rouge.h"

namespace ckpt {
namespace {

/// Stands for the answer of an output that has none. It is not UTF-8, so it equals no reference.
constexpr const char* kNoAnswer = "\xFF";

}  // namespace

TextScorer::TextScorer(const EvalSettings& settings, std::span<const EvalItem> items, const Dataset& data)
    : settings_(settings) {
  try {
    if (!settings.answer_pattern.empty()) pattern_.emplace(settings.answer_pattern);
  } catch (const InputError& error) {
    throw InputError("eval.answer_pattern: ", error.what());
  }
  for (const EvalItem& item : items) references_.push_back(item.references);
  find_answers(items, data);
  bleu_tokenizer_ = metrics::bleu_tokenizer_for(references_);
  if (settings.computes(Metric::kBleu) && bleu_tokenizer_ != metrics::BleuTokenizer::k13a) {
    log::info("the references have few spaces, so BLEU uses the tokenizer \"", name_of(bleu_tokenizer_), '"');
  }
}

void TextScorer::find_answers(std::span<const EvalItem> items, const Dataset& data) {
  std::vector<int64_t> unmatched;
  for (const EvalItem& item : items) {
    metrics::References& answers = answers_.emplace_back();
    for (const std::string& reference : item.references) {
      const std::optional<std::string> answer = answer_in(reference);
      if (!answer && (unmatched.empty() || unmatched.back() != item.row)) unmatched.push_back(item.row);
      answers.push_back(answer.value_or(reference));
    }
  }
  if (unmatched.empty()) return;
  log::warning("eval.answer_pattern finds nothing in ", unmatched.size(), " of ", items.size(), " references (",
               data.origins(unmatched), "), so each counts whole as the answer; if it should not, correct the pattern");
}

std::optional<std::string> TextScorer::answer_in(const std::string& text) const try {
  return pattern_ ? pattern_->find(text) : text;
} catch (const RunError& error) {
  throw RunError("eval.answer_pattern: ", error.what());
}

Scores TextScorer::score(std::span<const std::string> outputs) const {
  using enum BestMetric;
  std::vector<std::string> answers;
  for (const std::string& output : outputs) answers.push_back(answer_in(output).value_or(kNoAnswer));
  Scores scores;
  if (settings_.computes(Metric::kExactMatch))
    scores.emplace_back(kExactMatch, metrics::exact_match(answers, answers_));
  if (settings_.computes(Metric::kRouge)) {
    const metrics::RougeScores rouge = metrics::rouge(outputs, references_);
    scores.insert(scores.end(), {{kRouge1, rouge.rouge1}, {kRouge2, rouge.rouge2}, {kRougeL, rouge.rouge_l}});
  }
  if (settings_.computes(Metric::kBleu))
    scores.emplace_back(kBleu, metrics::bleu(outputs, references_, bleu_tokenizer_));
  if (settings_.computes(Metric::kChrf)) scores.emplace_back(kChrf, metrics::chrf(outputs, references_));
  if (settings_.computes(Metric::kF1)) scores.emplace_back(kF1, metrics::macro_f1(answers, answers_));
  return scores;
}

}  // namespace ckpt
