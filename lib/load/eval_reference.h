#pragma once

#include "load/model_loader.h"

namespace ckpt {

/// What `eval` compares a model with, under an objective that needs a reference: the model that the settings name, or
/// for the result of a run, the very weights that the run began with.
class EvalReference {
 public:
  /// `judged` is the folder of --model, or empty. `is_named`: whether the settings name a model apart from that.
  /// InputError if there is then no reference.
  EvalReference(const Settings& settings, const std::filesystem::path& judged, bool is_named);

  /// Those of the run whose reference it is, if there is one.
  const std::optional<Settings>& run_settings() const { return run_settings_; }

  /// Gives the evaluation rows their log-probabilities: the run's own if it has them, and otherwise from the model,
  /// which has left memory again on return. All ranks call it together, after the loader's `open_weights`.
  void fill(RunInputs& inputs, const Settings& settings, const ModelLoader& loader, Ranks& ranks) const;

 private:
  ModelSource start_of_run(std::optional<Quantization> quantize) const;

  std::optional<Checkpoint> checkpoint_;
  std::optional<Settings> run_settings_;
};

}  // namespace ckpt
