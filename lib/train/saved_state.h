#pragma once

#include "checkpoint/checkpoint_folder.h"
#include "device/threads.h"
#include "step/trainer.h"

// Moves a rank's state to and from files, a piece at a time.

namespace ckpt {

/// How many of those cores are worth using for reading files. By default they are all that this process may use.
int reading_threads(int cores = available_threads(1, 1));

/// Reads each parameter's `wanted` elements through one small buffer a thread, and gives each piece to `take`.
void for_each_piece(const Model& model, const std::function<ElementRange(ParameterId)>& wanted,
                    const FloatSource& source,
                    const std::function<void(ParameterId, int64_t first, std::span<const float>)>& take, int threads);

/// Fills this rank's part of the weights of the `chosen` parameters from a source indexed by ParameterId.
void load_weights(Trainer& trainer, const Model& model, const std::vector<bool>& chosen, const FloatSource& source,
                  int threads);

/// The same for the weights and moments of the trainable parameters. Only what is read is verified.
void load_checkpoint(Trainer& trainer, const Model& model, const std::vector<bool>& trainable,
                     const Checkpoint& checkpoint, int threads);

/// By ParameterId.
FloatSource stored_part(const Checkpoint& checkpoint, const Model& model, StatePart part);

/// This rank's part of a checkpoint. Its source refers to the trainer.
SaveRequest request_save(const Trainer& trainer, StateCopy copy, const Model& model, const std::vector<bool>& trainable,
                         const RunRecord& record, const Settings& settings);

int64_t count_elements(const Model& model, const std::vector<bool>& chosen);
int64_t checkpoint_bytes(const Model& model, const std::vector<bool>& trainable, const Settings& settings);

/// A hash of the frozen weights, which checkpoints leave out; empty if there are none. The ranks share the reading.
/// With a record, InputError unless they are the weights that the run began with.
std::string frozen_fingerprint(const Model& model, const std::vector<bool>& trainable, const FloatSource& base,
                               const RunRecord* record, Channel& ranks, int threads);

}  // namespace ckpt
