#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "base/text.h"
#include "device/gpu/runtime.h"

namespace ckpt::gpu {

std::string nccl_version() {
  return concat(NCCL_MAJOR, '.', NCCL_MINOR, '.', NCCL_PATCH);
}

c10::intrusive_ptr<c10d::Backend> connect_ranks(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                                                std::chrono::milliseconds timeout) {
  // Otherwise an algorithm that only large messages choose takes its buffers at the first of them.
  setenv("NCCL_RUNTIME_CONNECT", "0", /*replace=*/0);
  const auto options = c10d::ProcessGroupNCCL::Options::create(/*is_high_priority_stream=*/true);
  options->timeout = timeout;
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, rank, size, options);
}

}  // namespace ckpt::gpu
