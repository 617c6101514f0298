#pragma once

#include "ops/kernels/types.h"

// Sums over rows take two kernels and no atomics, so that their order is fixed.

namespace ckpt::kernels {

/// Part p adds up its own share of the rows.
struct PartialColumnSums {
  const Bf16* input;    ///< [rows, width]
  float* partial_sums;  ///< [parts, width]
  int rows, width, parts;
};

struct FinishColumnSums {
  const float* partial_sums;  ///< [1 or 2, parts, width]
  Bf16* first;                ///< [width], or null to skip that sum.
  Bf16* second;
  int width, parts;
};

void launch(const PartialColumnSums& args, GpuStream stream);
void launch(const FinishColumnSums& args, GpuStream stream);

}  // namespace ckpt::kernels
