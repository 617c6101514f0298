#pragma once

#include "base/json_file.h"
#include "train/generation.h"
#include "train/model_source.h"

namespace ckpt {

struct Evaluation {
  double loss = 0;
  int64_t label_tokens = 0;
  std::vector<std::pair<BestMetric, double>> scores;  ///< Of generated text.
  std::string predictions;                            ///< As JSON lines; empty if nothing was generated.

  double value_of(BestMetric metric) const;

  /// {"eval_loss": ..., "eval_label_tokens": ..., "eval_rouge1": ...}
  Json figures() const;

  /// "loss 1.2345, rouge1 0.5000"
  std::string summary() const;
};

/// Judges a model on data.eval, by its loss and by what it writes.
class Evaluator {
 public:
  /// The rows and the source must outlive it.
  Evaluator(const Settings& settings, const Dataset& data, const Model& model, ModelSource& source);

  std::optional<GenerationBounds> generation_bounds() const;

  /// All ranks call it together. Empty if `interrupted` was true on any of them between two batches.
  std::optional<Evaluation> run(Trainer& trainer, int64_t batch_size, Channel& ranks,
                                const std::function<bool()>& interrupted) const;

 private:
  bool find_loss(Trainer& trainer, int64_t batch_size, int ranks, const std::function<bool()>& interrupted,
                 Evaluation& result) const;
  void score(const std::vector<std::string>& predictions, Evaluation& result) const;
  std::string text_of(std::span<const int32_t> ids) const;

  EvalSettings settings_;
  const Dataset& data_;
  ModelInputs model_;
  const Tokenizer* tokenizer_;
  std::optional<Generation> generation_;
  std::vector<std::string> references_;
};

}  // namespace ckpt
