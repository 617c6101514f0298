#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Stream.h>

#include "ops/pending.h"

namespace ckpt::ops {

/// Flat zeros in host memory, for state that `device` copies in and out. They have pages of their own, pinned for a
/// GPU, and so avoid LibTorch's pinned allocator, which rounds sizes up to a power of two. They do not count as the
/// device's tensor memory even if that is the CPU.
at::Tensor host_zeros(int64_t elements, at::ScalarType type, c10::Device device);

/// One direction of copies between host and device, which run in order beside the computation. A CPU copies at once.
class CopyStream {
 public:
  enum class Direction : uint8_t { kToDevice, kToHost };

  CopyStream(c10::Device device, Direction direction);

  /// Starts once the work queued so far is done.
  Pending copy(const at::Tensor& to, const at::Tensor& from) const;

  /// Queues `work` behind this stream's copies instead of behind the computation.
  void then(const std::function<void()>& work) const;

 private:
  Direction direction_;
  std::optional<c10::Stream> stream_;
};

}  // namespace ckpt::ops
