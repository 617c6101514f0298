#pragma once

#include "ops/kernels/dropout.h"

namespace ckpt::kernels {

/// A thread block holds a row, one vector a thread.
inline constexpr int kWidestNorm = 1024 * kVectorWidth;

/// sum = stream + dropout(branch); normed = norm(sum) * gain + shift. Without a branch, the sum is `stream` itself.
struct NormForward {
  Dropout dropout;
  const Bf16* stream;  ///< [rows, width]
  const Bf16* branch;  ///< Optional, with `sum`.
  const Bf16* gain;    ///< [width]
  const Bf16* shift;   ///< Given for layer norm; null for RMS norm, which does not subtract the mean either.
  Bf16* sum;
  Bf16* normed;
  float* statistics;  ///< [rows, 2]: mean, and the reciprocal of the standard deviation.
  int rows, width;
  float epsilon;
  bool unit_offset;  ///< The factor is 1 + gain. Only for RMS norm.
};

struct NormBackward {
  Dropout dropout;
  bool centred;  ///< Layer norm.
  const Bf16* sum;
  const Bf16* gain;
  const float* statistics;
  const Bf16* normed_gradient;
  const Bf16* sum_gradient;  ///< Optional: what later uses of the sum contribute.
  Bf16* stream_gradient;
  Bf16* branch_gradient;  ///< Optional.
  float* partial_sums;    ///< [centred ? 2 : 1, parts, width]: of the gradients of gain and shift.
  int rows, width, parts;
  bool unit_offset;
};

void launch(const NormForward& args, GpuStream stream);
void launch(const NormBackward& args, GpuStream stream);

}  // namespace ckpt::kernels
