#pragma once

#include <string>

namespace ckpt::ops {

/// Why no GPU can be used, as a clause for messages; empty if one can.
std::string gpu_obstacle();

int gpu_count();

}  // namespace ckpt::ops
