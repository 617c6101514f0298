#pragma once

#include "checkpoint/checkpoint.h"
#include "train/model_source.h"
#include "train/trainer.h"

// Moves a trainer's state to and from files, a piece at a time.

namespace ckpt {

/// Fills the weights of the `chosen` parameters from a source indexed by ParameterId.
void load_weights(Trainer& trainer, const Model& model, const std::vector<bool>& chosen, const FloatSource& source);

/// Fills the weights and moments of the trainable parameters.
void load_checkpoint(Trainer& trainer, const Model& model, const std::vector<bool>& trainable,
                     const Checkpoint& checkpoint);

/// Returns the checkpoint's folder.
std::filesystem::path save_checkpoint(const Trainer& trainer, const Model& model, const std::vector<bool>& trainable,
                                      const RunRecord& record, const Settings& settings);

/// The base model's weights, for the parameters that checkpoints leave out.
struct FrozenWeights {
  FloatSource source;       ///< Unset if nothing is frozen.
  std::string fingerprint;  ///< Empty then too.
};

/// With a record, InputError unless they are the weights that the run began with.
FrozenWeights frozen_weights(ModelSource& base, const Model& model, const std::vector<bool>& trainable,
                             const RunRecord* record);

/// Writes a Hugging Face folder from a checkpoint and, for frozen weights, its base model. Needs no GPU.
void export_model(const Checkpoint& checkpoint, const Settings& settings, ModelSource& base,
                  const std::filesystem::path& folder, StoredType type, bool replace);

}  // namespace ckpt
