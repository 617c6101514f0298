#pragma once

#include "ops/tape.h"

namespace ckpt::ops {

/// The cosines and sines of position * frequency, times `amplitude`, as fp32 [tokens, 2 * frequencies]. The angles
/// stay fp32 whatever the model computes in: bf16 could not tell position 2000 from 2001. `frequencies` is one row
/// for all tokens, or a row for each.
at::Tensor rope_cos_sin(const at::Tensor& positions, const at::Tensor& frequencies, double amplitude);

/// Applies RoPE to the heads in the first `rotated_width` columns, which are the queries and keys of a merged
/// projection. If `cos_sin` is narrower than a head, only that many of each head's first elements turn.
Value rotate(Tape& tape, const Value& projected, const at::Tensor& cos_sin, int64_t rotated_width, int64_t head_size);

}  // namespace ckpt::ops
