#pragma once

#include <ATen/core/Tensor.h>

#include "device/host_memory.h"

namespace ckpt {

class DiskTier;

/// Where lasting state lives.
enum class Tier : uint8_t { kDevice, kHost, kDisk };

/// A flat run of lasting state, which it does not own if that is on disk. Left empty, it stands for one that is not
/// needed.
class StateBuffer {
 public:
  StateBuffer() = default;
  explicit StateBuffer(at::Tensor flat, Tier tier = Tier::kDevice);
  StateBuffer(DiskTier& disk, int64_t offset, int64_t elements, at::ScalarType type)
      : tier_(Tier::kDisk), disk_(&disk), offset_(offset), elements_(elements), type_(type) {}

  bool defined() const { return tensor_.defined() || tier_ == Tier::kDisk; }
  Tier tier() const { return tier_; }
  bool is_offloaded() const { return tier_ != Tier::kDevice; }
  int64_t elements() const { return elements_; }
  at::ScalarType type() const { return type_; }
  int64_t bytes() const { return elements_ * static_cast<int64_t>(c10::elementSize(type_)); }

  /// Undefined on disk.
  const at::Tensor& tensor() const { return tensor_; }

  /// Empty if this is.
  StateBuffer narrow(int64_t first, int64_t count) const;

  /// For offloaded state. Each starts once the work queued so far is done, and `stream` carries it unless the state is
  /// on disk.
  Pending upload(const at::Tensor& to, const CopyStream& stream) const;
  Pending download(const at::Tensor& from, const CopyStream& stream) const;

  /// Between all of it and host memory. Any thread may call these, and they return when the copy is done.
  void read(void* to) const;
  void write(const void* from) const;

 private:
  at::Tensor in_host_memory(const void* elements) const;

  Tier tier_ = Tier::kDevice;
  at::Tensor tensor_;
  DiskTier* disk_ = nullptr;
  int64_t offset_ = 0;  ///< In bytes, on disk.
  int64_t elements_ = 0;
  at::ScalarType type_ = at::kFloat;
};

}  // namespace ckpt
