#pragma once

#include <c10/core/Device.h>

#include "config/settings.h"

namespace ckpt {

/// The bytes that one rank may use.
struct Budgets {
  int64_t device = 0;
  int64_t host = 0;
  bool device_is_in_host = false;  ///< Both were found in the same free memory, as on a CPU.
  int64_t disk = 0;
  bool disk_takes_saves = false;  ///< It is the free space of output_dir, which checkpoints need too.
};

/// The most host memory that each of a machine's ranks could fill with tensors now.
int64_t host_bytes_for_each(int local_ranks);

/// The disk budget of a plan for another machine, unless the settings give one.
inline constexpr int64_t kUnknownDisk = INT64_MAX;

/// What the settings say, and for "auto" what is free now. A GPU's budget is never more than that, unless the device
/// has no index and so stands for a card elsewhere. The host's memory is shared among `local_ranks`, and the disk among
/// `disk_ranks`.
Budgets find_budgets(const Settings& settings, c10::Device device, int local_ranks, int disk_ranks);

}  // namespace ckpt
