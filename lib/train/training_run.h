#pragma once

#include "comm/ranks.h"
#include "train/run_start.h"

namespace ckpt {

/// Trains from the start or from a checkpoint, to the last step or until told to stop. All input is checked before
/// the first file is changed.
ExitCode run_training(const RunRequest& request, Ranks& ranks);

}  // namespace ckpt
