#pragma once

#include "config/settings.h"

namespace ckpt {

struct RecomputePolicy {
  Recompute kind = Recompute::kNone;
  int64_t segments = 0;     ///< Of each chain of blocks, with kSegments.
  int64_t kept_blocks = 0;  ///< The last blocks before the loss that are not recomputed all the same.
};

/// Where the weights are while text is generated.
enum class GenerationLayout : uint8_t {
  kWhole,     ///< Each rank has them all on its device, and works alone.
  kSplit,     ///< Each rank has only some of the blocks, and passes activations on.
  kStreamed,  ///< They stay offloaded, and are fetched again for every token.
};

/// How a run is laid out, with no "auto" left. Only the micro-batch size has any effect on the result.
struct Policy {
  int64_t micro_batch_size = 1;
  RecomputePolicy recompute = {};
  Offload offload = Offload::kNone;
  bool keep_gathered = true;
  bool offload_activations = false;
  int64_t wave_rounds = 1;                 ///< The most. See Round.
  int64_t host_state_bytes = 0;            ///< Under Offload::kDisk: so much of the state may stay in host memory.
  int64_t offloaded_activation_bytes = 0;  ///< A rehearsal finds it.
  GenerationLayout generation = GenerationLayout::kWhole;
};

}  // namespace ckpt
