#include "plan/phase_recorder.h"
#include "device/backend.h"

namespace ckpt {

std::vector<PhaseMemory> record_phases(Trainer& trainer, const std::function<void()>& work) {
  std::vector<PhaseMemory> phases;
  const auto note = [&](std::optional<Visit> visit) {
    phases.push_back({visit, backend_of(trainer.device()).tensor_bytes()});
    backend_of(trainer.device()).reset_peak_bytes();
  };
  backend_of(trainer.device()).reset_peak_bytes();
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
