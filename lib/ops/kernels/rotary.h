#pragma once

#include "ops/kernels/types.h"

namespace ckpt::kernels {

/// In each head of the first `rotated_width` columns, element i and element i + turned / 2 turn as a pair by the
/// token's angle number i. The rest of a head, and the other columns, are copied.
template <typename Element>
struct BasicRotation {
  const Element* input;  ///< [tokens, width]
  const float* cos_sin;  ///< [tokens, turned]: the angles' cosines, then their sines.
  Element* out;
  int64_t tokens;
  int width, rotated_width, head_size;
  bool backwards;
  int turned;  ///< At most `head_size`. On a GPU both are multiples of 16.
};
using Rotation = BasicRotation<Bf16>;

void run(const BasicRotation<float>& args);

void launch(const Rotation& args, GpuStream stream);

}  // namespace ckpt::kernels
