#pragma once

namespace ckpt {

/// From now on, OpenMP's threads spin only briefly while anything else competes for their cores.
///
/// A thread that waits for another spins for milliseconds before it sleeps, which is fastest on idle cores. When a
/// second program takes a core, the spinning keeps the awaited thread off those that are left, and two threads are
/// slower than one. This is for a process that has as many OpenMP threads as cores.
void throttle_spinning_under_contention();

}  // namespace ckpt
