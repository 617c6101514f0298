#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace ckpt {

/// A count, and by how much it exceeds a limit: 0 or less if it is within it.
struct Excess {
  int64_t count;
  int64_t amount;
};

/// The greatest count that is within the limit, given one that is and a greater one that is not. The excess must not
/// fall as the count grows. If it is linear in a few pieces, as memory is in a number of blocks, this takes a few calls
/// however far apart the counts are, and it never takes many more than bisection. `excess_at` may end the search by
/// giving nothing, and the result is then the greatest found so far.
int64_t greatest_within(Excess within, Excess beyond, const std::function<std::optional<int64_t>(int64_t)>& excess_at);

}  // namespace ckpt
