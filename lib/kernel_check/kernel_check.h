#pragma once

#include <c10/core/Device.h>

#include <set>
#include <string>
#include <vector>

// Compares GPU kernels with their twins, on the card itself and at sizes that take a moment. The names are those of
// ops/kernel_log.h.

namespace ckpt::kernel_check {

struct Verdict {
  std::string kernel;
  double error;  ///< Relative, over a whole tensor: of the result that uses up most of its tolerance. May be NaN.
  double tolerance;
  std::string failure = {};  ///< Why it could not run at all; both figures are then NaN.

  bool passed() const { return error < tolerance; }
};

std::set<std::string> all_kernels();

/// Those of `kernels` whose machine code, as this process's card runs it, is not known to have passed on hardware.
std::set<std::string> untried_kernels(const std::set<std::string>& kernels);

/// Lifts any limit on the device's tensors: the cases take some tens of MiB, whatever the budget.
std::vector<Verdict> compare_with_twins(const std::set<std::string>& kernels, c10::Device gpu);

}  // namespace ckpt::kernel_check
