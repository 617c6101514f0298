#include "engine/state_buffer.h"

#include <ATen/ATen.h>

#include "device/disk_tier.h"

namespace ckpt {

StateBuffer::StateBuffer(at::Tensor flat, Tier tier)
    : tier_(tier), tensor_(std::move(flat)), elements_(tensor_.numel()), type_(tensor_.scalar_type()) {}

StateBuffer StateBuffer::narrow(int64_t first, int64_t count) const {
  if (!defined()) return {};
  if (tier_ != Tier::kDisk) return StateBuffer(tensor_.narrow(0, first, count), tier_);
  TORCH_INTERNAL_ASSERT(first >= 0 && count >= 0 && first + count <= elements_);
  return {*disk_, offset_ + first * static_cast<int64_t>(c10::elementSize(type_)), count, type_};
}

Pending StateBuffer::upload(const at::Tensor& to, const CopyStream& stream) const {
  return tier_ == Tier::kDisk ? disk_->read(to, offset_) : stream.copy(to, tensor_);
}

Pending StateBuffer::download(const at::Tensor& from, const CopyStream& stream) const {
  return tier_ == Tier::kDisk ? disk_->write(offset_, from) : stream.copy(tensor_, from);
}

at::Tensor StateBuffer::in_host_memory(const void* elements) const {
  return at::from_blob(const_cast<void*>(elements), {elements_}, type_);
}

void StateBuffer::read(void* to) const {
  tier_ == Tier::kDisk ? disk_->read(in_host_memory(to), offset_).wait() : copy_bytes(in_host_memory(to), tensor_);
}

void StateBuffer::write(const void* from) const {
  tier_ == Tier::kDisk ? disk_->write(offset_, in_host_memory(from)).wait() : copy_bytes(tensor_, in_host_memory(from));
}

}  // namespace ckpt
