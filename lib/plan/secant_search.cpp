#include "plan/secant_search.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ckpt {

int64_t greatest_within(Excess within, Excess beyond, const std::function<std::optional<int64_t>(int64_t)>& excess_at) {
  constexpr int kMostSecants = 6;
  Excess older = within;
  Excess newer = beyond;
  for (int calls = 0; within.count + 1 < beyond.count; ++calls) {
    int64_t count = std::midpoint(within.count, beyond.count);
    if (calls < kMostSecants && newer.amount != older.amount) {
      // Where the line through the two points reaches the limit.
      const double per_amount =
          static_cast<double>(newer.count - older.count) / static_cast<double>(newer.amount - older.amount);
      const double crossing = static_cast<double>(newer.count) - static_cast<double>(newer.amount) * per_amount;
      if (crossing >= static_cast<double>(within.count) && crossing <= static_cast<double>(beyond.count)) {
        count = std::clamp(static_cast<int64_t>(crossing), within.count + 1, beyond.count - 1);
      }
    }
    const std::optional<int64_t> amount = excess_at(count);
    if (!amount) break;
    // Two points on one side of the limit are the likeliest to lie on one linear piece.
    newer = {count, *amount};
    older = std::exchange(*amount <= 0 ? within : beyond, newer);
  }
  return within.count;
}

}  // namespace ckpt
