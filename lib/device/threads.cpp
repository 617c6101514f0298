#include "device/threads.h"

#include <omp.h>

#include <algorithm>

#include "base/host_resources.h"

namespace ckpt {

int available_threads(int sharing_cores, int local_ranks) {
  const int bound = omp_get_num_procs() / sharing_cores;
  const std::optional<int> quota = core_quota();
  return std::max(1, quota ? std::min(bound, *quota / local_ranks) : bound);
}

}  // namespace ckpt
