#include "support/host_waits.h"

#include <c10/cuda/CUDAFunctions.h>

namespace ckpt::testing {

void forbid_host_waits(bool forbidden) {
  using c10::cuda::SyncDebugMode;
  c10::cuda::warning_state().set_sync_debug_mode(forbidden ? SyncDebugMode::L_ERROR : SyncDebugMode::L_DISABLED);
}

}  // namespace ckpt::testing
