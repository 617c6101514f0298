#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace ckpt::ops {

/// Where packed sequences start and end.
struct Sequences {
  std::vector<int32_t> offsets;  ///< [sequences + 1]
  at::Tensor device_offsets;     ///< The same, as int32 on the device.
  int longest = 0;

  int count() const { return static_cast<int>(offsets.size()) - 1; }
  int length(int sequence) const { return offsets[sequence + 1] - offsets[sequence]; }
};

}  // namespace ckpt::ops
