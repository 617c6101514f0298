#pragma once

#include <filesystem>
#include <optional>

// What can be learnt of NVIDIA's cards without CUDA's runtime, and so also in a build that has none.

namespace ckpt {

struct Driver {
  int cuda_version;  ///< The newest that it runs: 12040 for 12.4.
  int cards;
  int error;  ///< CUDA's code if it cannot start, for any reason other than having no card to show; else 0.
};

/// Empty if no driver is installed. This starts CUDA, which does not survive a fork.
std::optional<Driver> ask_driver();

/// Whether the PCI bus has an NVIDIA GPU, with a driver or without. `root` is where /sys is.
bool has_card_on_bus(const std::filesystem::path& root = "/");

}  // namespace ckpt
