#include "comm/library_versions.h"

#include <torch/headeronly/version.h>

#include "base/text.h"
#include "device/gpu/cards.h"

namespace ckpt {

std::string library_versions() {
  const int cuda = gpu::cuda_version();
  if (cuda == 0) return concat("LibTorch ", TORCH_VERSION, ", without CUDA and NCCL");
  return concat("LibTorch ", TORCH_VERSION, ", CUDA ", cuda_version_text(cuda), ", NCCL ", gpu::nccl_version());
}

}  // namespace ckpt
