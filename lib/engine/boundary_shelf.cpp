#include "engine/boundary_shelf.h"

#include <ATen/ATen.h>

#include "ops/kernels/types.h"

namespace ckpt {

BoundaryShelf::BoundaryShelf(c10::Device device, int64_t bytes)
    : device_(device),
      memory_(ops::host_zeros(bytes, at::kByte, device)),
      down_(device, ops::CopyLane::Direction::kToHost),
      up_(device, ops::CopyLane::Direction::kToDevice) {}

void BoundaryShelf::put(BlockId block, at::Tensor input) {
  constexpr int64_t kAlignment = 256;
  release_last();
  if (parked_.empty()) used_ = 0;
  const auto bytes = static_cast<int64_t>(input.nbytes());
  const at::Tensor room =
      device_.is_meta() ? ops::host_zeros(bytes, at::kByte, device_) : memory_.narrow(0, used_, bytes);
  most_used_ = std::max(most_used_, used_ += kernels::round_up(bytes, kAlignment));
  Parked& parked = parked_[block];
  parked.on_host = room.view(input.scalar_type()).view(input.sizes());
  parked.on_device = std::move(input);
  parked.copy = down_.copy(parked.on_host, parked.on_device);
  leaving_ = block;
}

void BoundaryShelf::release_last() {
  if (!leaving_) return;
  Parked& parked = parked_.at(*std::exchange(leaving_, std::nullopt));
  parked.copy.wait();
  parked.on_device.reset();
}

void BoundaryShelf::recall(BlockId block) {
  release_last();
  const auto found = parked_.find(block);
  if (found == parked_.end() || found->second.on_device.defined()) return;
  Parked& parked = found->second;
  parked.on_device = at::empty_like(parked.on_host, device_);
  parked.copy = up_.copy(parked.on_device, parked.on_host);
}

at::Tensor BoundaryShelf::take(BlockId block) {
  recall(block);
  const auto entry = parked_.extract(block);
  if (entry.empty()) return {};
  entry.mapped().copy.wait();
  return entry.mapped().on_device;
}

}  // namespace ckpt
