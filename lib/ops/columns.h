#pragma once

#include <vector>

#include "ops/tape.h"

// Ops that only rearrange [rows, columns] values. Their results are contiguous, as the kernels need.

namespace ckpt::ops {

/// The same elements in rows of that width, with no copy.
Value with_width(Tape& tape, const Value& rows, int64_t width);

/// `widths` add up to that of the whole.
std::vector<Value> split_columns(Tape& tape, const Value& whole, const std::vector<int64_t>& widths);

/// So many columns from `first` on.
Value take_columns(Tape& tape, const Value& whole, int64_t first, int64_t count);

/// The parts side by side.
Value join_columns(Tape& tape, const std::vector<Value>& parts);

}  // namespace ckpt::ops
