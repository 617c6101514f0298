#pragma once

#include "base/error.h"
#include "base/json_file.h"
#include "eval/batcher.h"
#include "eval/generation.h"
#include "eval/text_scorer.h"
#include "source/model_source.h"
#include "step/loss_sums.h"

namespace ckpt {

struct Evaluation {
  double loss = 0;
  int64_t label_tokens = 0;
  std::vector<NamedFigure> metrics;  ///< The objective's, as means.
  std::string headline_metric;       ///< The one among them that `summary` shows.
  Scores scores;                     ///< Of generated text.
  std::string predictions;           ///< As JSON lines; empty if nothing was generated.

  double value_of(BestMetric metric) const;

  /// {"eval_loss": ..., "eval_label_tokens": ..., "eval_rouge1": ...}
  Json figures() const;

  /// "loss 1.2345, rouge1 0.5000"
  std::string summary() const;
};

/// The loss of an evaluation row is infinite or NaN, so that no evaluation could be compared with another.
class NonFiniteEvaluation : public RunError {
 public:
  /// `fault` says what is wrong and at which row. `what` adds a remedy.
  explicit NonFiniteEvaluation(std::string fault)
      : RunError(fault, "; remove that row, or if any row would do this, check the model's weights"),
        fault_(std::move(fault)) {}

  const std::string& fault() const { return fault_; }

 private:
  std::string fault_;
};

/// Judges a model on data.eval, by its loss and by what it writes.
class Evaluator {
 public:
  /// The rows, their batcher and the source must outlive it.
  Evaluator(const Settings& settings, const Dataset& data, const Batcher& batcher, const Model& model,
            ModelSource& source);

  std::optional<GenerationBounds> generation_bounds() const;

  /// Whether every reference is ASCII and equals the text of its tokens, so that decoding those would score alike.
  bool references_are_plain() const;

  /// All ranks call it together. Empty if `interrupted` was true on any of them between two batches. All throw a
  /// NonFiniteEvaluation together.
  std::optional<Evaluation> run(Trainer& trainer, int64_t batch_size, Channel& ranks,
                                const std::function<bool()>& interrupted) const;

 private:
  bool find_loss(Trainer& trainer, int64_t batch_size, Channel& ranks, const std::function<bool()>& interrupted,
                 Evaluation& result) const;
  [[noreturn]] void refuse_non_finite(Trainer& trainer, int64_t first, int64_t rows, double loss) const;
  std::string predictions(std::span<const std::string> outputs) const;

  const Dataset& data_;
  const Batcher& batcher_;
  ModelInputs model_;
  std::string headline_metric_;
  bool shows_answers_;
  std::optional<Generation> generation_;  ///< With a metric of text only, as are the rest.
  std::optional<AnswerDecoder> decoder_;
  std::vector<EvalItem> items_;  ///< Their prompts have moved into `generation_`.
  std::optional<TextScorer> scorer_;
};

}  // namespace ckpt
