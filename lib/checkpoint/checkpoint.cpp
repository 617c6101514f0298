#include "checkpoint/checkpoint.h"

#include <algorithm>

#include "base/durable_file.h"
#include "base/hash.h"
#include "checkpoint/manifest.h"
#include "config/load.h"
#include "weights/float_codec.h"
#include "weights/safetensors_format.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

Header read_verified_header(const fs::path& folder, const std::string& name, const ManifestFile& expected) {
  if (!fs::exists(folder / name)) refuse_damaged(folder, name + " is missing");
  const InputFile file(folder / name);
  if (file.size() != expected.bytes) {
    refuse_damaged(folder, concat(name, " has ", file.size(), " bytes, not ", expected.bytes));
  }
  if (hash_hex(bytes_of(file.read_string(0, expected.header_bytes))) != expected.header_checksum) {
    refuse_damaged(folder, concat("the header of ", name, " has a wrong checksum"));
  }
  return read_header(folder / name);
}

}  // namespace

struct Checkpoint::Contents {
  fs::path folder;
  Manifest manifest;
  std::map<std::string, Header> headers;  ///< By file name.

  explicit Contents(const fs::path& path) : folder(path), manifest(read_manifest(path)) {
    for (const auto& [name, file] : manifest.files) headers[name] = read_verified_header(folder, name, file);
    for (const auto& [name, tensor] : manifest.tensors) {
      for (const Slice& slice : tensor.slices) locate(tensor, slice);
    }
  }

  /// The slice's first byte in its file.
  int64_t locate(const ManifestTensor& tensor, const Slice& slice) const {
    const TensorSpec stored = tensor.stored_as(slice);
    const Header& header = headers.at(slice.file);
    const auto found = header.find(stored.name);
    if (found == header.end() || found->second.spec.shape != stored.shape ||
        found->second.dtype != dtype_name(tensor.type)) {
      refuse_damaged(folder, concat(slice.file, " does not hold ", stored.name, " as the manifest describes it"));
    }
    return found->second.file_offset;
  }

  /// Calls `use(first, bytes)` for each chunk that holds any of the elements from `begin` up to `end`, once it is
  /// verified. `first` is the chunk's place in the whole tensor. An fp32 chunk that lies wholly within `out`, which
  /// stands for those elements, is read straight into its place instead.
  template <typename Use>
  void for_each_chunk(const ManifestTensor& tensor, int64_t begin, int64_t end, std::span<float> out,
                      const Use& use) const {
    const int64_t chunk_elements = manifest.chunk_elements;
    const int64_t width = bytes_per_element(tensor.type);
    std::vector<std::byte> buffer;
    for (const Slice& slice : tensor.slices) {
      const int64_t from = std::max<int64_t>(begin - slice.offset, 0);
      const int64_t to = std::min(end - slice.offset, slice.elements);
      if (from >= to) continue;
      const InputFile file(folder / slice.file);
      const int64_t file_offset = locate(tensor, slice);
      for (int64_t chunk = from / chunk_elements; chunk * chunk_elements < to; ++chunk) {
        const int64_t start = chunk * chunk_elements;
        const int64_t count = std::min(chunk_elements, slice.elements - start);
        const int64_t place = slice.offset + start - begin;
        const bool in_place = tensor.type == StoredType::kFp32 && place >= 0 && place + count <= std::ssize(out);
        if (!in_place) buffer.resize(count * width);
        const std::span<std::byte> bytes = in_place ? std::as_writable_bytes(out.subspan(place, count)) : buffer;
        file.read(file_offset + (start * width), bytes);
        if (hash_hex(bytes) != slice.checksums.substr(chunk * kHashDigits, kHashDigits)) {
          refuse_damaged(folder, concat(slice.file, " has a wrong checksum in ", tensor.spec.name, " from element ",
                                        slice.offset + start));
        }
        if (!in_place) use(slice.offset + start, bytes);
      }
    }
  }
};

Checkpoint::Checkpoint(const fs::path& folder) : contents_(std::make_shared<Contents>(folder)) {}

const fs::path& Checkpoint::folder() const {
  return contents_->folder;
}

const RunRecord& Checkpoint::record() const {
  return contents_->manifest.record;
}

const TensorSpec* Checkpoint::find(const std::string& name) const {
  const auto found = contents_->manifest.tensors.find(name);
  return found == contents_->manifest.tensors.end() ? nullptr : &found->second.spec;
}

void Checkpoint::read(const std::string& name, int64_t first, std::span<float> out) const {
  if (find(name) == nullptr) {
    throw InputError("the checkpoint ", folder(), " has no tensor ", name, "; use a checkpoint of this model");
  }
  const ManifestTensor& tensor = contents_->manifest.tensors.at(name);
  tensor.spec.check_range(first, std::ssize(out));
  const int64_t end = first + std::ssize(out);
  const int64_t width = bytes_per_element(tensor.type);
  contents_->for_each_chunk(tensor, first, end, out, [&](int64_t chunk_first, std::span<const std::byte> bytes) {
    const int64_t from = std::max(first, chunk_first);
    const int64_t count = std::min(end, chunk_first + (std::ssize(bytes) / width)) - from;
    decode_floats(bytes.subspan((from - chunk_first) * width, count * width), tensor.type,
                  out.subspan(from - first, count));
  });
}

int64_t Checkpoint::bytes() const {
  int64_t sum = 0;
  for (const auto& [name, file] : contents_->manifest.files) sum += file.bytes;
  return sum;
}

size_t Checkpoint::file_count() const {
  return contents_->manifest.files.size();
}

std::vector<TensorSpec> Checkpoint::tensors() const {
  std::vector<TensorSpec> specs;
  for (const auto& [name, tensor] : contents_->manifest.tensors) specs.push_back(tensor.spec);
  return specs;
}

void Checkpoint::verify() const {
  for (const auto& [name, tensor] : contents_->manifest.tensors) {
    contents_->for_each_chunk(tensor, 0, tensor.spec.elements(), {}, [](int64_t, std::span<const std::byte>) {});
  }
}

Settings recorded_settings(const Checkpoint& checkpoint, const std::vector<std::string>& overrides) {
  Settings settings = parse_settings(checkpoint.record().settings_json, concat(checkpoint.folder()), overrides);
  settings.data.context = checkpoint.record().row_context;
  return settings;
}

}  // namespace ckpt
