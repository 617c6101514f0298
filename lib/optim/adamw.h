#pragma once

#include "config/settings.h"
#include "engine/parameter_store.h"

namespace ckpt {

/// Step number `step` (from 1) of AdamW with clipping by the global norm, without waiting for the device. Returns
/// the norm before clipping, as a scalar on the device. If that is not finite, weights and moments stay as they were.
///
/// Offloaded state streams through the device in pieces, so the same kernel gives the same bits wherever it lives.
at::Tensor adamw_step(ParameterStore& store, const Settings& settings, int64_t step, double learning_rate);

}  // namespace ckpt
