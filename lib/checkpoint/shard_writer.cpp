#include "checkpoint/shard_writer.h"

#include <algorithm>

#include "base/durable_file.h"
#include "base/hash.h"
#include "checkpoint/manifest.h"
#include "weights/float_codec.h"

namespace ckpt {

void write_shard(const std::filesystem::path& path, const std::vector<TensorSpec>& tensors, StoredType type,
                 const std::vector<TensorRange>& ranges, const FloatSource& source, Manifest& manifest,
                 PageCache cache) {
  if (kPieceElements % manifest.chunk_elements != 0) throw std::logic_error("a chunk may not straddle two pieces");
  const std::string file = path.filename();
  std::vector<Slice> slices;
  std::vector<TensorSpec> stored;
  for (const TensorRange& range : ranges) {
    const TensorSpec& spec = tensors[range.tensor];
    spec.check_range(range.first, range.elements);
    const ManifestTensor& tensor =
        manifest.tensors.try_emplace(spec.name, ManifestTensor{spec, type, {}}).first->second;
    slices.push_back({file, range.first, range.elements, ""});
    stored.push_back(tensor.stored_as(slices.back()));
  }

  const size_t chunk_bytes = manifest.chunk_elements * bytes_per_element(type);
  int64_t data_bytes = 0;
  const auto fill = [&](size_t slice, int64_t first, std::span<float> out) {
    source(ranges[slice].tensor, ranges[slice].first + first, out);
  };
  const auto add_checksums = [&](size_t slice, std::span<const std::byte> piece) {
    for (size_t start = 0; start < piece.size(); start += chunk_bytes) {
      slices[slice].checksums += hash_hex(piece.subspan(start, std::min(chunk_bytes, piece.size() - start)));
    }
    data_bytes += std::ssize(piece);
  };
  const std::string header = write_safetensors(path, stored, type, fill, add_checksums, cache);

  manifest.files[file] = {std::ssize(header) + data_bytes, std::ssize(header), hash_hex(bytes_of(header))};
  for (size_t i = 0; i < ranges.size(); ++i) {
    manifest.tensors.at(tensors[ranges[i].tensor].name).slices.push_back(std::move(slices[i]));
  }
}

}  // namespace ckpt
