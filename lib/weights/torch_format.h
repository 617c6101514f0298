#pragma once

#include <filesystem>

#include "weights/safetensors_format.h"

/// The files of `torch.save`, zipped or in the format before PyTorch 1.6.
namespace ckpt {

inline constexpr const char* kSingleTorchFile = "pytorch_model.bin";
inline constexpr const char* kTorchIndexFile = "pytorch_model.bin.index.json";

/// Says where each tensor lies, and reads none. InputError unless the file is a dict of plain tensors, each of which
/// lies inside its storage.
Header read_torch_header(const std::filesystem::path& path);

}  // namespace ckpt
