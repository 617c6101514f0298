#pragma once

#include "plan/estimate.h"

// The values that the planner may try for each part of a policy.

namespace ckpt {

/// From the largest down, each about a third smaller and cutting the batch into whole rounds.
std::vector<int64_t> micro_batch_sizes(const Job& job);

/// From the fastest to the slowest, whatever the settings say.
std::vector<RecomputePolicy> all_recomputations(const Job& job);

/// Each of the `offloads` with each way of gathering, and otherwise as `base`.
std::vector<Policy> all_placements(const Job& job, const Policy& base, std::initializer_list<Offload> offloads);

/// Whether the settings leave these open.
bool allows_offload(const Job& job, Offload offload);
bool is_allowed(const Job& job, const Policy& placement);

/// The values for Policy::offload_activations, the faster first.
std::vector<bool> activation_offloads(const Job& job);

/// Whether weights or gradients would move for each round.
inline bool gains_from_waves(const Policy& policy) {
  return !policy.keep_gathered || offloads_weights(policy.offload);
}

/// From the longest down, the waves of several rounds that are worth trying. Each cuts a step into about equal parts.
std::vector<int64_t> wave_lengths(const Job& job, const Policy& policy);

/// For the evaluations of a run, from the fastest to the leanest.
std::vector<GenerationLayout> generation_layouts(const Job& job, const Policy& policy);

}  // namespace ckpt
