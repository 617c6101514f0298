#pragma once

#include <span>
#include <string>

/// Scores of generated text, with one reference for each prediction. All are 0 for no rows.
namespace ckpt {

/// The share of predictions, from 0 to 1, that equal their reference but for white space at either end.
double exact_match(std::span<const std::string> predictions, std::span<const std::string> references);

struct RougeScores {
  double rouge1 = 0, rouge2 = 0, rouge_l = 0;
};

/// Mean F-measures from 0 to 1, as rouge-score gives them without stemming. Like it, this sees only ASCII letters and
/// digits.
RougeScores rouge(std::span<const std::string> predictions, std::span<const std::string> references);

/// Corpus BLEU from 0 to 100, as sacrebleu's default: 13a tokens, case kept, exponential smoothing.
double bleu(std::span<const std::string> predictions, std::span<const std::string> references);

}  // namespace ckpt
