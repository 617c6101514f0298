#pragma once

#include <functional>
#include <span>
#include <vector>

/// Finds out why a step was not finite, by running parts of it again.
namespace ckpt {

/// Whether the loss and the gradient of just these rows are finite, under the present weights.
using RowTrial = std::function<bool(std::span<const int64_t> rows)>;

/// The search ends at so many rows. Each costs up to two steps' work.
inline constexpr size_t kMostFaultyRows = 5;

/// The first of `rows`, which have failed together, that fail alone. Empty if the fault takes several rows, or the
/// dropout that they had in their step.
std::vector<int64_t> find_faulty_rows(std::span<const int64_t> rows, const RowTrial& is_finite);

/// Whether a few rows from all over the data each fail, so that the weights are at fault and not a row.
bool sampled_rows_all_fail(int64_t row_count, const RowTrial& is_finite);

}  // namespace ckpt
