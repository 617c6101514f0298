#pragma once

#include <vector>

/// What a process does about the streams and signals that it inherits.
namespace ckpt {

/// Call before any file is opened, which would otherwise take the number of a closed standard stream and receive the
/// log. Such a stream goes on failing when it is used.
void reserve_standard_streams();

/// From now on a write to a pipe with no reader, or past `ulimit -f`, fails instead of ending the process.
void ignore_write_signals();

/// The signals that ask a run to save and stop. SIGHUP is one unless it is ignored, as under `nohup`.
std::vector<int> stop_signals();

}  // namespace ckpt
