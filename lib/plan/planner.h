#pragma once

#include "plan/fit.h"

namespace ckpt {

/// The fastest estimate within the budgets among the policies that the job's settings leave open. Unless they ask for
/// the disk, it goes there only if nothing else fits. Otherwise it has a snapshot if the host has room for one.
/// MemoryError, with the smallest budget that would do, if there is none.
Estimate choose_plan(const Job& job, const Budgets& budgets);

/// The chosen policy with each other kind of recomputation, offload and gathering, one change at a time.
std::vector<Estimate> alternatives_to(const Job& job, const Policy& chosen);

/// For a job that only generates: its micro-batch size is the number of prompts at once, up to `most_prompts`. Every
/// rank gets the whole model if that fits, and weights are streamed if nothing else does.
Estimate choose_generation_plan(const Job& job, int64_t most_prompts, const Budgets& budgets);

}  // namespace ckpt
