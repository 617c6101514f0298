#pragma once

#include "plan/budgets.h"
#include "plan/estimate.h"

namespace ckpt {

/// The fastest estimate within the budgets among the policies that the job's settings leave open. It has a snapshot
/// if the host has room for one. MemoryError, with the smallest budget that would do, if there is none.
Estimate choose_plan(const Job& job, const Budgets& budgets);

/// The chosen policy with each other kind of recomputation, offload and gathering, one change at a time.
std::vector<Estimate> alternatives_to(const Job& job, const Policy& chosen);

bool fits(const Estimate& estimate, const Budgets& budgets);

struct GenerationPlan {
  int64_t prompts;  ///< In one batch.
  bool split;
  int64_t device_bytes;
};

/// For a job that only generates. Every rank gets the whole model if that fits, with up to `most_prompts` at once.
GenerationPlan choose_generation_plan(const Job& job, int64_t most_prompts, const Budgets& budgets);

}  // namespace ckpt
