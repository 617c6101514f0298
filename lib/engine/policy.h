#pragma once

#include "config/settings.h"

namespace ckpt {

struct RecomputePolicy {
  Recompute kind = Recompute::kNone;
  int64_t segments = 0;     ///< Of each chain of blocks, with kSegments.
  int64_t kept_blocks = 0;  ///< The last blocks before the loss that are not recomputed all the same.
};

/// How a run is laid out, with no "auto" left. Only the micro-batch size has any effect on the result.
struct Policy {
  int64_t micro_batch_size = 1;
  RecomputePolicy recompute = {};
  Offload offload = Offload::kNone;
  bool keep_gathered = true;
  int64_t offloaded_activation_bytes = 0;  ///< Under Offload::kAll; a rehearsal finds it.
  bool splits_generation = false;          ///< Whether each rank generates with only some of the blocks.
};

}  // namespace ckpt
