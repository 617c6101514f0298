#pragma once

#include <string>

namespace ckpt {

/// What this build was compiled against: "LibTorch 2.11.0, CUDA 13.0, NCCL 2.28.9".
std::string library_versions();

}  // namespace ckpt
