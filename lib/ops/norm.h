#pragma once

#include "ops/tape.h"

namespace ckpt::ops {

/// Layer norm, or RMS norm if `shift` is empty.
struct Norm {
  Weight gain, shift;
  double epsilon;
};

struct NormedStream {
  Value stream;  ///< Go on with this one, so that its gradient is added inside the norm's backward kernel.
  Value normed;
};

/// Adds dropout(branch) to the residual stream, unless `branch` is empty, and normalises the sum.
NormedStream add_and_norm(Tape& tape, const Value& stream, const Value& branch, double dropout_rate, const Norm& norm);

/// Normalises each query head and each key head of a merged projection by itself. The values pass as they are.
Value norm_heads(Tape& tape, const Value& projected, int64_t query_width, const Norm& of_queries, const Norm& of_keys);

}  // namespace ckpt::ops
