#pragma once

#include "ops/tape.h"

namespace ckpt::ops {

/// The table's rows for int32 `ids`, as [tokens, width].
Value embedding(Tape& tape, const Weight& table, const at::Tensor& ids);

}  // namespace ckpt::ops
