#include "plan/phase_recorder.h"

namespace ckpt {

std::vector<PhaseMemory> record_phases(Trainer& trainer, const std::function<void()>& work) {
  std::vector<PhaseMemory> phases;
  const auto note = [&](std::optional<Visit> visit) {
    phases.push_back({visit, ops::tensor_bytes(trainer.device())});
    ops::reset_peak_bytes(trainer.device());
  };
  ops::reset_peak_bytes(trainer.device());
  trainer.observe(note);
  work();
  trainer.observe({});
  note(std::nullopt);
  return phases;
}

int64_t peak_of(std::span<const PhaseMemory> phases) {
  int64_t peak = 0;
  for (const PhaseMemory& phase : phases) peak = std::max(peak, phase.bytes.peak);
  return peak;
}

}  // namespace ckpt
