#pragma once

#include <span>

#include "engine/state_buffer.h"

// Between fp32 on the host and flat state in any tier. The conversion runs on the calling thread and makes no tensor,
// so loading and saving never raise the device's peak.

namespace ckpt {

/// `values` is fp32, bf16 or the bytes of NF4 blocks. With bf16, the `remainders` make it exact if they are defined.
void store_floats(std::span<const float> floats, const StateBuffer& values, const StateBuffer& remainders);

/// The same the other way, but not from NF4.
void load_floats(const StateBuffer& values, const StateBuffer& remainders, std::span<float> floats);

}  // namespace ckpt
