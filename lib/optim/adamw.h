#pragma once

#include <span>

#include "config/settings.h"
#include "ops/adamw.h"

namespace ckpt {

/// Step number `step` (from 1) of AdamW with clipping by the global norm, in two passes over memory and without
/// waiting for the device. Returns the norm before clipping, as a scalar on the device. If that is not finite,
/// weights and moments are left as they were.
at::Tensor adamw_step(std::span<const ops::FlatState> states, const OptimizerSettings& settings, int64_t step,
                      double learning_rate);

}  // namespace ckpt
