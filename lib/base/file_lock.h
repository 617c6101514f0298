#pragma once

#include <cstdint>

#include "base/durable_file.h"

/// Advisory locks on open files. The kernel releases one when its descriptor closes, however the process ends.
///
/// A lock only saves work and gives early notice; nothing may depend on it to be right. Lustre mounted without `flock`
/// refuses locks, and with `localflock`, like NFS with `nolock`, it grants the same one on every machine.
namespace ckpt {

enum class LockResult : uint8_t { kHeld, kBusy, kUnsupported };

/// Takes the exclusive lock if it is free. With kUnsupported, errno has the cause.
LockResult try_lock(const Descriptor& file);

/// The same, but waits for the holder, so it is never kBusy.
LockResult wait_for_lock(const Descriptor& file);

}  // namespace ckpt
