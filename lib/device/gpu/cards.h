#pragma once

#include <c10/core/Device.h>

#include <optional>
#include <string>
#include <vector>

#include "device/gpu/driver.h"
#include "device/gpu/runtime.h"

// Which of this machine's GPUs can be used, and if none can, why.

namespace ckpt {

/// The numbers of the visible cards that are new enough. Older ones are left out.
std::vector<int> usable_gpus();

int gpu_count();

/// Only if one is usable.
c10::Device first_gpu();

/// Whether that card has tensor cores for fp8.
bool has_fp8(c10::Device gpu);

struct GpuObstacle {
  std::string cause;   ///< A clause for messages.
  std::string remedy;  ///< An imperative clause; empty if there is no GPU to be had.

  bool gpu_is_present() const { return !remedy.empty(); }
};

/// Empty if a GPU can be used.
std::optional<GpuObstacle> gpu_obstacle();

/// What `gpu_obstacle` goes by when no GPU is usable.
struct GpuFacts {
  int built_for_cuda;  ///< 0 in a build without it.
  gpu::Survey survey;
  std::optional<Driver> driver;
  bool card_on_bus;
  bool hidden_by_user;  ///< With CUDA_VISIBLE_DEVICES.
};

GpuObstacle diagnose(const GpuFacts& facts);

/// "13.0" for 13000.
std::string cuda_version_text(int version);

/// "8.6" for 86.
std::string capability_text(int capability);

}  // namespace ckpt
