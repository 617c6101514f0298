#include "engine/state_memory.h"

#include <ATen/ATen.h>

#include "device/backend.h"
#include "device/disk_tier.h"

namespace ckpt {

StateMemory::StateMemory(c10::Device device, const std::optional<DiskPlacement>& disk)
    : device_(device),
      disk_(disk ? std::make_unique<DiskTier>(device, disk->folder) : nullptr),
      most_host_bytes_(disk ? disk->host_bytes : INT64_MAX) {}

StateMemory::~StateMemory() = default;

at::Tensor StateMemory::zeros(Kind kind, int64_t elements, at::ScalarType type) {
  return buffer(kind, elements, type, /*offloaded=*/false).tensor();
}

StateBuffer StateMemory::buffer(Kind kind, int64_t elements, at::ScalarType type, bool offloaded) {
  const int64_t bytes = elements * static_cast<int64_t>(c10::elementSize(type));
  Tier tier = Tier::kDevice;
  if (offloaded) tier = bytes_in(Tier::kHost).total() + bytes <= most_host_bytes_ ? Tier::kHost : Tier::kDisk;
  accounts_[static_cast<size_t>(tier)].*kind += bytes;
  if (tier == Tier::kDisk) return {*disk_, disk_->allocate(bytes), elements, type};
  if (tier == Tier::kHost) return StateBuffer(backend_of(device_).host_zeros(elements, type), tier);
  return StateBuffer(at::zeros({elements}, at::TensorOptions(type).device(device_)));
}

}  // namespace ckpt
