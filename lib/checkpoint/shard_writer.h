#pragma once

#include <filesystem>
#include <vector>

#include "weights/piece_reader.h"
#include "weights/safetensors_writer.h"

namespace ckpt {

struct Manifest;

/// Writes one safetensors file of a checkpoint durably, and adds it and its slices to `manifest`. A shard needs
/// nothing from any other: the checkpoint is complete once their ranges cover every tensor.
void write_shard(const std::filesystem::path& path, const std::vector<TensorSpec>& tensors, StoredType type,
                 const std::vector<TensorRange>& ranges, const FloatSource& source, Manifest& manifest,
                 PageCache cache = PageCache::kUsed);

}  // namespace ckpt
