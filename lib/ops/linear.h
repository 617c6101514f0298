#pragma once

#include "ops/projection.h"

namespace ckpt::ops {

/// [tokens, inputs] to [tokens, outputs]
Value linear(Tape& tape, const Value& input, Projection projection);

}  // namespace ckpt::ops
