#pragma once

namespace ckpt::emulator {

/// Whether a thread of the running block has completed a `cp.async` and not yet passed `fence.proxy.async`.
bool has_unfenced_copies();

}  // namespace ckpt::emulator
