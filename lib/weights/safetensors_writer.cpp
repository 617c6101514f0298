#include "weights/safetensors_writer.h"

#include <algorithm>
#include <future>

#include "base/durable_file.h"
#include "weights/float_codec.h"
#include "weights/safetensors_format.h"

namespace ckpt {
namespace {

/// Room for a piece that lies in memory pages just as it will in the file's.
class PieceBuffer {
 public:
  explicit PieceBuffer(int64_t elements) : room_(elements + OutputFile::kPageBytes / sizeof(float)) {}

  std::span<float> placed_for(int64_t file_offset, int64_t elements) {
    const size_t shift = (file_offset - reinterpret_cast<uintptr_t>(room_.data())) % OutputFile::kPageBytes;
    return std::span(room_).subspan(shift / sizeof(float), elements);
  }

 private:
  std::vector<float> room_;
};

}  // namespace

std::string write_safetensors(const std::filesystem::path& path, const std::vector<TensorSpec>& tensors,
                              StoredType type, const FloatSource& source, const PieceObserver& observer,
                              PageCache cache) {
  std::string header = encode_header(tensors, type);
  OutputFile file(path);
  file.write(bytes_of(header));

  std::vector<std::byte> narrowed;
  const auto store = [&](size_t tensor, std::span<const float> values) {
    std::span<const std::byte> bytes = std::as_bytes(values);
    if (type != StoredType::kFp32) {
      narrowed.resize(values.size() * bytes_per_element(type));
      encode_floats(values, type, narrowed);
      bytes = narrowed;
    }
    if (observer) observer(tensor, bytes);
    cache == PageCache::kPassedBy&& type == StoredType::kFp32 ? file.write_uncached(bytes) : file.write(bytes);
  };

  int64_t largest = 0;
  for (const TensorSpec& tensor : tensors) largest = std::max(largest, tensor.elements());
  PieceBuffer filling(std::min(largest, kPieceElements));
  PieceBuffer storing = filling;
  int64_t file_offset = std::ssize(header);
  // Declared last: if `source` throws, its destructor waits for the other thread while the buffers still live.
  std::future<void> stored;
  for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    const int64_t elements = tensors[tensor].elements();
    for (int64_t first = 0; first < elements; first += kPieceElements) {
      const std::span<float> piece = filling.placed_for(file_offset, std::min(kPieceElements, elements - first));
      file_offset += std::ssize(piece) * bytes_per_element(type);
      source(tensor, first, piece);
      if (stored.valid()) stored.get();
      std::swap(filling, storing);
      stored = std::async(std::launch::async, store, tensor, piece);
    }
  }
  if (stored.valid()) stored.get();
  file.finish();
  return header;
}

}  // namespace ckpt
