#pragma once

#include "ops/kernels/types.h"

namespace ckpt::kernels {

/// In each head of the first `rotated_width` columns, element i and element i + turned / 2 turn as a pair by the
/// token's angle number i. The rest of a head, and the other columns, are copied.
struct Rotation {
  const Bf16* input;     ///< [tokens, width]
  const float* cos_sin;  ///< [tokens, turned]: the angles' cosines, then their sines.
  Bf16* out;
  int64_t tokens;
  int width, rotated_width, head_size;
  bool backwards;
  int turned;  ///< At most `head_size`. Both are multiples of 16.
};

void launch(const Rotation& args, GpuStream stream);

}  // namespace ckpt::kernels
