#pragma once

#include "comm/ranks.h"
#include "config/settings.h"

namespace ckpt {

/// Runs `work` as one rank of a job that torchrun or srun has started, or else on `count` ranks here: by default one
/// for each visible GPU, unless `device` gives cpu. `arguments` are main's.
ExitCode run_on_ranks(std::optional<int> count, const std::function<DeviceChoice()>& device, char** arguments,
                      const std::function<ExitCode(Ranks&)>& work);

}  // namespace ckpt
