#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace ckpt::kernel_check {

/// One result of a kernel beside its twin's, both as float64 on the CPU.
struct Comparison {
  at::Tensor actual, expected;
  double tolerance;
};

using Comparisons = std::vector<Comparison>;

// The kernels on flat state have the CPU's kernels for twins.

Comparisons compare_adamw(c10::Device gpu);
Comparisons compare_gradient_norm(c10::Device gpu);
Comparisons compare_gradient_sum(c10::Device gpu);

}  // namespace ckpt::kernel_check
