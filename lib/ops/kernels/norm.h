#pragma once

#include "ops/kernels/dropout.h"

namespace ckpt::kernels {

/// A thread block holds a row, one vector a thread.
inline constexpr int kWidestNorm = 1024 * kVectorWidth;

/// sum = stream + dropout(branch); normed = norm(sum) * gain + shift. Without a branch, the sum is `stream` itself.
template <typename Element>
struct BasicNormForward {
  Dropout dropout;
  const Element* stream;  ///< [rows, width]
  const Element* branch;  ///< Optional, with `sum`.
  const Element* gain;    ///< [width]
  const Element* shift;   ///< Given for layer norm; null for RMS norm, which does not subtract the mean either.
  Element* sum;
  Element* normed;
  float* statistics;  ///< [rows, 2]: mean, and the reciprocal of the standard deviation.
  int rows, width;
  float epsilon;
  bool unit_offset;  ///< The factor is 1 + gain. Only for RMS norm.
};
using NormForward = BasicNormForward<Bf16>;

template <typename Element>
struct BasicNormBackward {
  Dropout dropout;
  bool centred;  ///< Layer norm.
  const Element* sum;
  const Element* gain;
  const float* statistics;
  const Element* normed_gradient;
  const Element* sum_gradient;  ///< Optional: what later uses of the sum contribute.
  Element* stream_gradient;
  Element* branch_gradient;  ///< Optional.
  float* partial_sums;       ///< [centred ? 2 : 1, parts, width]: of the gradients of gain and shift.
  int rows, width, parts;
  bool unit_offset;
};
using NormBackward = BasicNormBackward<Bf16>;

// For a width that is a multiple of kVectorWidth. `partial_sums` may be null.
void run(const BasicNormForward<float>& args);
void run(const BasicNormBackward<float>& args);

void launch(const NormForward& args, GpuStream stream);
void launch(const NormBackward& args, GpuStream stream);

}  // namespace ckpt::kernels
