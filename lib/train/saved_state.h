#pragma once

#include "checkpoint/checkpoint_folder.h"
#include "eval/batcher.h"

// Moves a rank's state to and from checkpoints, a piece at a time.

namespace ckpt {

/// Fills this rank's part of the trainable weights and their optimizer's state. Only what is read is verified.
void load_checkpoint(Trainer& trainer, const Checkpoint& checkpoint, int threads);

/// This rank's part of a checkpoint. Its source refers to the trainer and to the `references`, which one rank gives.
SaveRequest request_save(const Trainer& trainer, StateCopy copy, const std::vector<const Batcher*>& references,
                         const RunRecord& record, const Settings& settings);

int64_t checkpoint_bytes(const Model& model, const std::vector<bool>& trainable, const Settings& settings);

}  // namespace ckpt
