#pragma once

#include <functional>

#include "base/error.h"
#include "comm/launch.h"

namespace ckpt {

/// Runs `rank_main` in that many child processes and returns the job's exit code. Call it before any thread or CUDA
/// context exists, since the children are forked. `machine` is this one's place among the job's machines.
///
/// The first rank that fails ends the rest, and no rank outlives this process. The `stop_signals` are passed on
/// as a request to stop; a second SIGINT ends everything at once.
ExitCode supervise(int ranks, const std::function<ExitCode(const Launch&)>& rank_main, Launch machine = {});

}  // namespace ckpt
