#pragma once

#include "engine/parameter_store.h"

namespace ckpt {

/// Calls `update` on all of this rank's trainable state, with every buffer on the device, and waits for the device
/// only for state on disk. Offloaded state streams through in pieces of whole chunks, so `update` must treat each
/// element alike wherever a piece starts. It then gives the same bits wherever the state lives.
void update_shards(ParameterStore& store, const std::function<void(const Shard&)>& update);

}  // namespace ckpt
