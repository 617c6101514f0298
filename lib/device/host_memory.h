#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Stream.h>

#include "device/pending.h"

namespace ckpt {

/// Flat zeros on pages of their own, which are pinned if `device` is a GPU. LibTorch's pinned allocator would round
/// their size up to a power of two.
at::Tensor mapped_zeros(int64_t elements, at::ScalarType type, c10::Device device);

/// Between contiguous tensors of one size. It returns when the copy is done, and leaves ATen's threads alone.
void copy_bytes(const at::Tensor& to, const at::Tensor& from);

/// What this thread has queued on a GPU so far. Any stream of any thread may wait for it.
Pending work_queued_on(c10::Device device);

/// Work that runs in order beside the computation. A CPU does it at once.
class SideStream {
 public:
  /// The kernels of an `urgent` one get the next free multiprocessors.
  explicit SideStream(c10::Device device, bool urgent = false);

  /// Queues `work`, to start once the computation queued so far is done.
  Pending run(const std::function<void()>& work) const;

  /// Queues `work` behind this stream's earlier work instead of behind the computation.
  void then(const std::function<void()>& work) const;

 private:
  std::optional<c10::Stream> stream_;
};

/// One direction of copies between host and device.
class CopyStream : public SideStream {
 public:
  enum class Direction : uint8_t { kToDevice, kToHost };

  CopyStream(c10::Device device, Direction direction);

  /// Starts once the work queued so far is done.
  Pending copy(const at::Tensor& to, const at::Tensor& from) const;

 private:
  c10::Device device_;
  Direction direction_;
};

}  // namespace ckpt
