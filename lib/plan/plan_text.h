#pragma once

#include "base/json_file.h"
#include "plan/planner.h"

namespace ckpt {

/// "micro-batches of 8, recompute block but for the last 5, offload none"
std::string describe(const Policy& policy, int ranks);

/// "each rank keeps 21.2 GiB of state on disk, and in a step reads 53.1 GiB and writes 21.2 GiB"
std::string describe_disk_use(const Estimate& plan);

/// Lines with a bar for each use of memory. With `without_gradients`, that estimate's device memory stands beside it.
std::vector<std::string> memory_table(const Estimate& plan, const Budgets& budgets,
                                      const Estimate* without_gradients = nullptr);

/// Lines with each alternative's memory, and its time over the plan's.
std::vector<std::string> alternatives_table(const Estimate& plan, std::span<const Estimate> alternatives,
                                            const Budgets& budgets, int ranks);

Json to_json(const Estimate& estimate, const Budgets& budgets);

}  // namespace ckpt
