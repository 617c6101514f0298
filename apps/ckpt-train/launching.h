#pragma once

#include "comm/ranks.h"
#include "config/settings.h"

namespace ckpt {

/// Runs `work` as one rank of a job that torchrun or srun has started. A process that stands alone, or for its whole
/// machine, starts `count` ranks instead: by default one for each visible GPU, unless the device is cpu. `train` is
/// asked only if there may be several ranks. `arguments` are main's.
ExitCode run_on_ranks(std::optional<int> count, const std::function<TrainSettings()>& train, char** arguments,
                      const std::function<ExitCode(Ranks&)>& work);

}  // namespace ckpt
