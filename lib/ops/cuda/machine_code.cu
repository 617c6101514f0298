#include "ops/kernels/machine_code.h"

#include "ops/cuda/common.cuh"

namespace ckpt::kernels {
namespace {

/// Each architecture's code holds its own value, and the driver loads one of them.
__device__ bool has_wgmma = ptx::kCompilesWgmma;

}  // namespace

bool runs_sm90a_code() {
  static const bool loaded = [] {
    bool value = false;
    check(cudaMemcpyFromSymbol(&value, has_wgmma, sizeof(value)));
    return value;
  }();
  return loaded;
}

}  // namespace ckpt::kernels
