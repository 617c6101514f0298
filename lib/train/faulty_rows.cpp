#include "train/faulty_rows.h"

#include <algorithm>

namespace ckpt {

std::vector<int64_t> find_faulty_rows(std::span<const int64_t> rows, const RowTrial& is_finite) {
  std::vector<int64_t> found;
  std::vector untried{rows};  // A stack, with the earliest rows on top.
  while (!untried.empty() && found.size() < kMostFaultyRows) {
    const std::span<const int64_t> part = untried.back();
    untried.pop_back();
    if (part.size() < rows.size() && is_finite(part)) continue;
    if (part.size() == 1) {
      found.push_back(part.front());
    } else {
      untried.insert(untried.end(), {part.subspan(part.size() / 2), part.first(part.size() / 2)});
    }
  }
  return found;
}

bool sampled_rows_all_fail(int64_t row_count, const RowTrial& is_finite) {
  const int64_t samples = std::min<int64_t>(8, row_count);
  for (int64_t sample = 0; sample < samples; ++sample) {
    const int64_t row = (row_count - 1) * sample / std::max<int64_t>(1, samples - 1);
    if (is_finite(std::span(&row, 1))) return false;
  }
  return true;
}

}  // namespace ckpt
