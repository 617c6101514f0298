#pragma once

#include "ops/kernels/types.h"

namespace ckpt::kernels {

/// In each head of the first `rotated_width` columns, element i and element i + head_size / 2 turn as a pair by the
/// token's angle number i. The other columns are copied.
struct Rotation {
  const Bf16* input;     ///< [tokens, width]
  const float* cos_sin;  ///< [tokens, head_size]: the angles' cosines, then their sines.
  Bf16* out;
  int64_t tokens;
  int width, rotated_width, head_size;
  bool backwards;
};

void launch(const Rotation& args, GpuStream stream);

}  // namespace ckpt::kernels
