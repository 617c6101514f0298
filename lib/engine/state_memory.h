#pragma once

#include <ATen/ops/zeros.h>

#include "device/backend.h"
#include "device/host_memory.h"
#include "engine/state_part.h"

namespace ckpt {

/// Allocates lasting state as flat zeros, and keeps the account of it.
struct StateMemory {
  c10::Device device;
  StateBytes on_device = {}, on_host = {};

  at::Tensor zeros(int64_t StateBytes::* kind, int64_t elements, at::ScalarType type, bool offloaded = false) {
    StateBytes& account = offloaded ? on_host : on_device;
    account.*kind += elements * static_cast<int64_t>(c10::elementSize(type));
    return offloaded ? backend_of(device).host_zeros(elements, type)
                     : at::zeros({elements}, at::TensorOptions(type).device(device));
  }
};

}  // namespace ckpt
