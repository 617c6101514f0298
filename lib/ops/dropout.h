#pragma once

#include "ops/tape.h"

namespace ckpt::ops {

/// The arithmetic of `dropout_add`, for use inside other ops.
at::Tensor masked_sum(const at::Tensor& branch, const at::Tensor& residual, const Dropout& mask);

/// residual + dropout(branch). The residual may be empty.
Value dropout_add(Tape& tape, const Value& branch, const Value& residual, double rate);

inline Value dropout(Tape& tape, const Value& input, double rate) {
  return dropout_add(tape, input, {}, rate);
}

}  // namespace ckpt::ops
