#pragma once

#include <optional>
#include <utility>

#include "eval/eval_items.h"
#include "metrics/answer_pattern.h"
#include "metrics/bleu.h"

namespace ckpt {

using Scores = std::vector<std::pair<BestMetric, double>>;

/// Scores outputs against the items' references, by the metrics that the settings ask for.
class TextScorer {
 public:
  /// InputError for a bad eval.answer_pattern. `data` gives the places for warnings.
  TextScorer(const EvalSettings& settings, std::span<const EvalItem> items, const Dataset& data);

  /// One output for each item.
  Scores score(std::span<const std::string> outputs) const;

  /// What exact_match and f1 compare of a text: all of it without eval.answer_pattern, and nothing if that does not
  /// match.
  std::optional<std::string> answer_in(const std::string& text) const;

 private:
  void find_answers(std::span<const EvalItem> items, const Dataset& data);

  EvalSettings settings_;
  std::optional<metrics::AnswerPattern> pattern_;
  std::vector<metrics::References> references_;
  std::vector<metrics::References> answers_;  ///< Those in the references.
  metrics::BleuTokenizer bleu_tokenizer_;
};

}  // namespace ckpt
