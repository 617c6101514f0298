#pragma once

#include <cstdint>

#include "base/host_device.h"

namespace ckpt {

template <typename Integer>
CKPT_HOST_DEVICE constexpr Integer ceil_div(Integer amount, int64_t unit) {
  return static_cast<Integer>((amount + unit - 1) / unit);
}

constexpr int64_t round_up(int64_t amount, int64_t unit) {
  return ceil_div(amount, unit) * unit;
}

}  // namespace ckpt
