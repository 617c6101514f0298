#pragma once

#include "config/settings.h"
#include "engine/parameter_store.h"

namespace ckpt {

/// Update number `step` (from 1) of AdamW with clipping by the gradients' global `norm`, a scalar on the device,
/// without waiting for the device. If the norm is not finite, weights and moments stay as they were.
///
/// Offloaded state streams through the device in pieces, so the same kernel gives the same bits wherever it lives.
void adamw_step(ParameterStore& store, const at::Tensor& norm, const Settings& settings, int64_t step,
                double learning_rate);

}  // namespace ckpt
