#include "comm/library_versions.h"

#include <torch/headeronly/version.h>

#ifdef CKPT_WITH_CUDA
#include <nccl.h>
#endif

#include "base/text.h"

namespace ckpt {

std::string library_versions() {
#ifdef CKPT_WITH_CUDA
  return concat("LibTorch ", TORCH_VERSION, ", CUDA ", CUDART_VERSION / 1000, '.', CUDART_VERSION % 1000 / 10,
                ", NCCL ", NCCL_MAJOR, '.', NCCL_MINOR, '.', NCCL_PATCH);
#else
  return concat("LibTorch ", TORCH_VERSION, ", without CUDA and NCCL");
#endif
}

}  // namespace ckpt
