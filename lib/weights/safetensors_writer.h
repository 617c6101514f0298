#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "weights/tensor_spec.h"

namespace ckpt {

/// Sees a tensor's stored bytes in order. Each piece but a tensor's last has kPieceElements elements.
using PieceObserver = std::function<void(size_t tensor, std::span<const std::byte> piece)>;

enum class PageCache : uint8_t { kUsed, kPassedBy };

/// Streams tensors into a new file and syncs it. `source` runs on the calling thread and fills one piece while
/// another thread encodes the piece before, shows it to `observer` and writes it. Returns the file's header.
std::string write_safetensors(const std::filesystem::path& path, const std::vector<TensorSpec>& tensors,
                              StoredType type, const FloatSource& source, const PieceObserver& observer = {},
                              PageCache cache = PageCache::kUsed);

}  // namespace ckpt
