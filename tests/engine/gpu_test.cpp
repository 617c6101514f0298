#include "device/gpu/cards.h"
#include "engine/tiny_run.h"
#include "support/host_waits.h"
#include "support/tensor_catch.h"

namespace ckpt::testing {

TEST_CASE("the host never waits for the GPU inside a bf16 step") {
  const char* architecture = GENERATE(kTinyT5, kTinyGpt2, kTinyQwen3, kTinyQwen35, kTinyGemma4);
  const Offload offload = GENERATE(Offload::kNone, Offload::kAll);
  const bool offloads = offload == Offload::kAll;
  TinyRun run(architecture, first_gpu(), at::kBFloat16,
              {1, {Recompute::kBlock}, offload, !offloads, offloads, offloads ? 2 : 1}, {},
              /*tile_tokens=*/offloads ? 4 : 0);
  forbid_host_waits(true);
  at::Tensor norm;
  CHECK_NOTHROW(norm = run.step(1));
  CHECK_THROWS(norm.item<float>());  // The watch does notice a wait.
  forbid_host_waits(false);
  CHECK(std::isfinite(norm.item<float>()));
}

}  // namespace ckpt::testing
