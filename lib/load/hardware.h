#pragma once

#include "comm/ranks.h"
#include "plan/budgets.h"

// Every "auto" that affects rounding becomes a value once, when a run starts. A resume takes the recorded values.

namespace ckpt {

/// Device, precision and threads. InputError if the device asked for is not there.
void resolve_hardware(TrainSettings& train, int local_ranks);

struct Hardware {
  Collectives& collectives;
  c10::Device device;
  Budgets budgets;  ///< The least that any rank has, so that all make the same plan.
};

/// The ranks that share this one's disk for offload. All machines share output_dir, and a memory.offload_dir is taken
/// to be each machine's own.
int ranks_of_offload_disk(const Settings& settings, const Ranks& ranks);

/// Resolves the hardware alike on all ranks, joins them on it and limits the device's allocator to the budget.
Hardware take_hardware(Settings& settings, Ranks& ranks);

/// For a resume whose "auto" device has become the CPU that it started on: says how to move to a GPU, if there is one.
void warn_of_unused_gpu();

/// Gives each such "auto" the value that the run has had so far, unless its key is one of `allowed_changes`.
void adopt_recorded(TrainSettings& train, const TrainSettings& recorded,
                    const std::vector<std::string>& allowed_changes);

}  // namespace ckpt
