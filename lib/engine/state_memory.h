#pragma once

#include <filesystem>
#include <memory>

#include "engine/state_buffer.h"
#include "engine/state_part.h"

namespace ckpt {

/// Lets offloaded state go to disk.
struct DiskPlacement {
  std::filesystem::path folder;
  int64_t host_bytes = 0;  ///< Host memory takes the buffers that are allocated first, up to so much.
};

/// Allocates lasting state as flat zeros, and keeps the account of it.
class StateMemory {
 public:
  using Kind = int64_t StateBytes::*;

  StateMemory(c10::Device device, const std::optional<DiskPlacement>& disk);
  ~StateMemory();

  c10::Device device() const { return device_; }
  const StateBytes& bytes_in(Tier tier) const { return accounts_[static_cast<size_t>(tier)]; }

  /// On the device.
  at::Tensor zeros(Kind kind, int64_t elements, at::ScalarType type);

  /// It must not outlive this.
  StateBuffer buffer(Kind kind, int64_t elements, at::ScalarType type, bool offloaded);

 private:
  c10::Device device_;
  std::unique_ptr<DiskTier> disk_;
  int64_t most_host_bytes_;
  std::array<StateBytes, 3> accounts_;  ///< By Tier.
};

}  // namespace ckpt
