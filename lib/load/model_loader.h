#pragma once

#include <set>

#include "load/hardware.h"
#include "load/run_inputs.h"

// From settings to a model in memory: plan, allocate and fill. Every command goes through here.

namespace ckpt {

/// Fills this rank's part of the weights of the `chosen` parameters from a source indexed by ParameterId.
void load_weights(Trainer& trainer, const Model& model, const std::vector<bool>& chosen, const FloatSource& source,
                  Ranks& ranks);

/// For a plan with state on disk: says how much, and where.
void log_disk_use(const Estimate& plan, const Settings& settings);

/// A trainer for the job under that policy, with all its weights.
std::unique_ptr<Trainer> load_trainer(const Job& job, const Policy& policy, const FloatSource& weights, Ranks& ranks);

struct LoadedGenerator {
  std::unique_ptr<Generator> generator;  ///< It refers to the model and to the ranks.
  int64_t batch_size;
};

/// For a command that only generates. All ranks call it together. MemoryError if not even one prompt fits.
LoadedGenerator load_generator(const Model& model, const FloatSource& weights, Settings& settings,
                               const GenerationBounds& bounds, int64_t most_prompts, Ranks& ranks);

/// Loads the model of some inputs under the best plan. Its steps are apart so that a caller can refuse a run before
/// the weights are fetched, which may be a long download. All ranks use it together.
class ModelLoader {
 public:
  /// Takes the hardware, and plans from the model's config. MemoryError if nothing fits. The arguments must outlive it
  /// and its trainer, and `settings` gets values in place of each "auto" that affects rounding.
  ModelLoader(RunInputs& inputs, Settings& settings, Ranks& ranks);

  const Hardware& hardware() const { return hardware_; }
  const Estimate& plan() const { return plan_; }
  Job job() const;

  /// Fetches the weight files, plans again if they change the model, and settles train.micro_batch_size.
  void open_weights();

  /// After `open_weights`. Checks the kernels that the plan uses, and allocates all state as zeros.
  std::unique_ptr<Trainer> allocate() const;

  /// All of the above, with the weights that the inputs name.
  std::unique_ptr<Trainer> load();

 private:
  void make_plan();

  RunInputs& inputs_;
  Settings& settings_;
  Ranks& ranks_;
  Hardware hardware_;
  Estimate plan_;
  std::set<std::string> kernels_;
};

}  // namespace ckpt
