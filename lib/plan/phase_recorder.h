#pragma once

#include "step/trainer.h"

namespace ckpt {

/// The device's tensor memory during one part of a step.
struct PhaseMemory {
  std::optional<Visit> visit;  ///< Empty for the rest of the step, which is the optimizer.
  TensorBytes bytes;           ///< Held at its end, and the peak within it.
};

/// Runs `work` on the trainer and notes its memory after each visit. It measures a device and a rehearsal alike.
std::vector<PhaseMemory> record_phases(Trainer& trainer, const std::function<void()>& work);

int64_t peak_of(std::span<const PhaseMemory> phases);

}  // namespace ckpt
