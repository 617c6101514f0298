#pragma once

#include "ops/tape.h"

namespace ckpt::ops {

/// Layer norm, or RMS norm if `shift` is empty.
struct Norm {
  Weight gain, shift;
  double epsilon;
  bool unit_offset = false;  ///< An RMS norm's factor is 1 + gain, as in Gemma.
};

struct NormedStream {
  Value stream;  ///< Go on with this one, so that its gradient is added inside the norm's backward kernel.
  Value normed;
};

/// Adds dropout(branch) to the residual stream, unless `branch` is empty, and normalises the sum.
NormedStream add_and_norm(Tape& tape, const Value& stream, const Value& branch, double dropout_rate, const Norm& norm);

/// Normalises by itself each head of [tokens, heads * head size], a head being as wide as the gain.
Value norm_heads(Tape& tape, const Value& heads, const Norm& norm);

/// An RMS norm with no weights, for rows of that width and of the type of `like`.
Norm norm_without_gain(const at::Tensor& like, int64_t width, double epsilon);

}  // namespace ckpt::ops
