#pragma once

#include "ops/kernels/activation.h"
#include "ops/tape.h"

namespace ckpt::ops {

using kernels::Activation;

/// dropout(f(input)). Gated, it is dropout(f(left half) * right half), and so half as wide.
Value activation(Tape& tape, const Value& input, Activation kind, bool gated, double dropout_rate);

}  // namespace ckpt::ops
