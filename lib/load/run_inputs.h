#pragma once

#include "eval/evaluator.h"
#include "plan/estimate.h"
#include "source/model_source.h"

namespace ckpt {

/// Rows as long as the settings let them be.
BatchBounds length_limits(const DataSettings& data, const ModelInputs& model);

/// The model and the rows that a config names, read and checked.
struct RunInputs {
  enum class Purpose : uint8_t {
    kTraining,
    kEvaluation,  ///< Only data.eval is read, and nothing is trainable.
    kPlan,        ///< data.train may be absent.
  };

  RunInputs(const Settings& settings, ModelSource source, Purpose for_what);
  RunInputs(const RunInputs&) = delete;
  RunInputs& operator=(const RunInputs&) = delete;

  /// Until now no weight file has been downloaded, and a Hub model is as its config says. Returns whether the files
  /// have changed it, by holding a head of its own.
  bool open_weights();

  /// Those of the batchers that hold reference log-probabilities.
  std::vector<const Batcher*> references() const;

  /// What the memory plan must cover. It refers to these inputs.
  Job job(const Settings& settings, int ranks) const;

  ModelSource base;
  Purpose purpose;
  std::optional<Dataset> train_data, eval_data;
  Model model;
  std::vector<bool> trainable;
  std::optional<Batcher> train_batcher, eval_batcher;  ///< Each with its rows.
  std::optional<Evaluator> evaluator;

 private:
  void find_trainable(const std::vector<std::string>& frozen_globs);

  std::vector<std::string> frozen_globs_;
  bool weights_are_open_ = false;
};

}  // namespace ckpt
