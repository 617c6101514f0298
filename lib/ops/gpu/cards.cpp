#include "ops/gpu/cards.h"

#include "ops/gpu/backend.h"

namespace ckpt::ops {

std::string gpu_obstacle() {
  if (gpu::cuda_version() == 0) return "this build has no GPU code, which needs nvcc and a CUDA LibTorch";
  const gpu::Survey& found = gpu::survey();
  if (found.cards.empty()) return "no GPU is usable (" + found.error + ")";
  return found.cards[0].capability >= 80 ? "" : "the GPU is older than compute capability 8.0";
}

int gpu_count() {
  return gpu_obstacle().empty() ? static_cast<int>(gpu::survey().cards.size()) : 0;
}

}  // namespace ckpt::ops
