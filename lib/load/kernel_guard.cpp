#include "load/kernel_guard.h"

#include "base/error.h"
#include "base/log.h"
#include "device/backend.h"
#include "kernel_check/kernel_check.h"

namespace ckpt {

void require_sound_kernels(const std::set<std::string>& kernels, const Hardware& hardware) {
  const std::set<std::string> untried = kernel_check::untried_kernels(kernels);
  if (untried.empty()) return;
  const std::vector<kernel_check::Verdict> verdicts = kernel_check::compare_with_twins(untried, hardware.device);
  std::string wrong;
  for (const kernel_check::Verdict& verdict : verdicts) {
    if (!verdict.passed()) wrong += concat(wrong.empty() ? "" : ", ", verdict.kernel);
    if (verdict.failure.empty()) continue;
    wrong += concat(" (it cannot run: ", verdict.failure, ')');
    break;  // Later failures may only follow from this one.
  }
  const std::string card = backend_of(hardware.device).name();
  if (!wrong.empty()) {
    throw RunError("these kernels fail their check on the ", card, ": ", wrong,
                   ". Nothing was computed. `ckpt-train doctor` has the figures; train.precision fp32 does without "
                   "most kernels, and train.check_kernels false skips this check");
  }
  backend_of(hardware.device).limit_tensor_bytes(hardware.budgets.device);
  backend_of(hardware.device).reset_peak_bytes();
  log::info("the run's ", verdicts.size(), " kernels match their twins on the ", card);
}

}  // namespace ckpt
