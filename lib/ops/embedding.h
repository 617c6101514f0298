#pragma once

#include "ops/tape.h"

namespace ckpt::ops {

/// The table's rows for int32 `ids`, as [tokens, width]. The row of `padding_id`, if there is one, learns nothing here.
Value embedding(Tape& tape, const Weight& table, const at::Tensor& ids, int32_t padding_id = -1);

}  // namespace ckpt::ops
