#include "engine/tiny_run.h"
#include "support/tensor_catch.h"

#ifdef CKPT_WITH_CUDA
#include <c10/cuda/CUDAFunctions.h>

namespace ckpt::testing {

TEST_CASE("the host never waits for the GPU inside a bf16 step") {
  const char* architecture = GENERATE(kTinyT5, kTinyGpt2, kTinyQwen3);
  const Offload offload = GENERATE(Offload::kNone, Offload::kAll);
  TinyRun run(architecture, {at::kCUDA, 0}, at::kBFloat16, {1, {Recompute::kBlock}, offload}, {});
  c10::cuda::warning_state().set_sync_debug_mode(c10::cuda::SyncDebugMode::L_ERROR);
  at::Tensor norm;
  CHECK_NOTHROW(norm = run.step(1));
  CHECK_THROWS(norm.item<float>());  // The watch does notice a wait.
  c10::cuda::warning_state().set_sync_debug_mode(c10::cuda::SyncDebugMode::L_DISABLED);
  CHECK(std::isfinite(norm.item<float>()));
}

}  // namespace ckpt::testing

#endif
