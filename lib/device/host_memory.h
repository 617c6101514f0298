#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Stream.h>

#include "device/pending.h"

namespace ckpt {

/// Flat zeros on pages of their own, which are pinned if `device` is a GPU. LibTorch's pinned allocator would round
/// their size up to a power of two.
at::Tensor mapped_zeros(int64_t elements, at::ScalarType type, c10::Device device);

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
  c10::Device device_;
  Direction direction_;
  std::optional<c10::Stream> stream_;
};

}  // namespace ckpt
