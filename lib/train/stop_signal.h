#pragma once

namespace ckpt {

/// From now on the `stop_signals` only ask the run to stop. A second SIGINT ends the process at once.
/// The rank that `speaks` acknowledges the first on standard error.
void catch_stop_signals(bool speaks);

bool stop_requested();

}  // namespace ckpt
