#include "comm/library_versions.h"

#include <torch/headeronly/version.h>

#include "base/text.h"
#include "ops/gpu/cards.h"

namespace ckpt {

std::string library_versions() {
  const int cuda = ops::gpu::cuda_version();
  if (cuda == 0) return concat("LibTorch ", TORCH_VERSION, ", without CUDA and NCCL");
  return concat("LibTorch ", TORCH_VERSION, ", CUDA ", ops::cuda_version_text(cuda), ", NCCL ",
                ops::gpu::nccl_version());
}

}  // namespace ckpt
