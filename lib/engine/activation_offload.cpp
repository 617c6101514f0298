#include "engine/activation_offload.h"

#include <ATen/ATen.h>
#include "base/arithmetic.h"
#include "device/backend.h"

namespace ckpt {

ActivationOffload::ActivationOffload(c10::Device device, int64_t bytes)
    : device_(device),
      memory_(backend_of(device).host_zeros(bytes, at::kByte)),
      down_(device, CopyStream::Direction::kToHost),
      up_(device, CopyStream::Direction::kToDevice) {}

void ActivationOffload::put(Key key, at::Tensor input) {
  constexpr int64_t kAlignment = 256;
  release_last();
  if (entries_.empty()) used_ = 0;
  const auto bytes = static_cast<int64_t>(input.nbytes());
  Backend& backend = backend_of(device_);
  const at::Tensor room = backend.computes() ? memory_.narrow(0, used_, bytes) : backend.host_zeros(bytes, at::kByte);
  most_used_ = std::max(most_used_, used_ += round_up(bytes, kAlignment));
  Entry& offloaded = entries_[key];
  offloaded.on_host = room.view(input.scalar_type()).view(input.sizes());
  offloaded.on_device = std::move(input);
  offloaded.copy = down_.copy(offloaded.on_host, offloaded.on_device);
  leaving_ = key;
}

void ActivationOffload::release_last() {
  if (!leaving_) return;
  Entry& offloaded = entries_.at(*std::exchange(leaving_, std::nullopt));
  offloaded.copy.wait();
  offloaded.on_device.reset();
}

void ActivationOffload::prefetch(Key key) {
  release_last();
  const auto found = entries_.find(key);
  if (found == entries_.end() || found->second.on_device.defined()) return;
  Entry& offloaded = found->second;
  offloaded.on_device = at::empty_like(offloaded.on_host, device_);
  offloaded.copy = up_.copy(offloaded.on_device, offloaded.on_host);
}

at::Tensor ActivationOffload::take(Key key) {
  prefetch(key);
  const auto entry = entries_.extract(key);
  if (entry.empty()) return {};
  entry.mapped().copy.wait();
  return entry.mapped().on_device;
}

}  // namespace ckpt
