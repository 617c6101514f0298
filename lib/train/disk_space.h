#pragma once

#include "load/run_inputs.h"

/// What the leader sees to before step 1, so that no save and no export fails for a reason that was there all along.
namespace ckpt {

/// Removes the half-written checkpoints and models that a killed run left in its folder. The caller holds its lock.
void remove_leftovers(const std::filesystem::path& output_dir);

/// An Error if the next checkpoint cannot be written, and a warning if a later one or the final model may not be.
/// It opens the base model's weights if the final model will carry some of them. `offloaded_bytes` is the
/// state on this machine's offload disk.
void require_disk_space(const Settings& settings, RunInputs& inputs, int ranks, int64_t offloaded_bytes);

}  // namespace ckpt
