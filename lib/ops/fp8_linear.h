#pragma once

#include "ops/projection.h"

namespace ckpt::ops {

/// Whether tensor cores can take its matrices in fp8.
bool suits_fp8(const Projection& projection);

/// `linear` with its three large products in fp8: inputs and weights as E4M3, and gradients, which need more range, as
/// E5M2. Biases and adapters stay as they are.
Value fp8_linear(Tape& tape, const Value& input, Projection projection);

}  // namespace ckpt::ops
