// Launches, with the checks that CUDA's runtime makes.

#include <map>

#include "emulator/card.h"
#include "emulator/grid.h"
#include "emulator/stream.h"
#include "ops/kernels/machine_code.h"

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorInvalidValue ? "invalid argument" : "invalid configuration argument";
}

bool ckpt::kernels::runs_sm90a_code() {
  return emulator::cards()[emulator::current_card()].has_wgmma;
}

namespace ckpt::emulator {
namespace {

/// The dynamic shared memory that each kernel may be launched with.
size_t& allowed_bytes(const void* kernel) {
  static std::map<const void*, size_t> allowed;
  return allowed.try_emplace(kernel, 48 << 10).first->second;
}

}  // namespace

cudaError_t allow_shared_bytes(const void* kernel, int bytes) {
  const auto lock = lock_gpu();
  if (bytes > cards()[current_card()].shared_bytes()) return cudaErrorInvalidValue;
  allowed_bytes(kernel) = bytes;
  return cudaSuccess;
}

cudaError_t launch(const void* kernel, std::function<void()> call, dim3 blocks, dim3 threads, size_t shared_bytes,
                   CUstream_st* stream) {
  const auto lock = lock_gpu();
  const auto within = [](uint64_t size, uint64_t most) { return size >= 1 && size <= most; };
  if (!within(blocks.x, INT32_MAX) || !within(blocks.y, UINT16_MAX) || !within(blocks.z, UINT16_MAX) ||
      !within(uint64_t{threads.x} * threads.y * threads.z, kMostThreads)) {
    return cudaErrorInvalidConfiguration;
  }
  if (shared_bytes > allowed_bytes(kernel)) return cudaErrorInvalidValue;
  Stream::of(stream).enqueue([=, call = std::move(call)] { run_grid(blocks, threads, shared_bytes, call); });
  return cudaSuccess;
}

}  // namespace ckpt::emulator
