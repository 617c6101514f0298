#include "weights/safetensors_writer.h"

#include <algorithm>
#include <future>

#include "base/durable_file.h"
#include "weights/float_codec.h"
#include "weights/safetensors_format.h"

namespace ckpt {

std::string write_safetensors(const std::filesystem::path& path, const std::vector<TensorSpec>& tensors,
                              StoredType type, const FloatSource& source, const PieceObserver& observer) {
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
    file.write(bytes);
  };

  int64_t largest = 0;
  for (const TensorSpec& tensor : tensors) largest = std::max(largest, tensor.elements());
  std::vector<float> filling(std::min(largest, kPieceElements));
  std::vector<float> storing(filling.size());
  // Declared last: if `source` throws, its destructor waits for the other thread while the buffers still live.
  std::future<void> stored;
  for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    const int64_t elements = tensors[tensor].elements();
    for (int64_t first = 0; first < elements; first += kPieceElements) {
      const int64_t count = std::min(kPieceElements, elements - first);
      source(tensor, first, std::span(filling).first(count));
      if (stored.valid()) stored.get();
      filling.swap(storing);
      stored = std::async(std::launch::async, store, tensor, std::span<const float>(storing).first(count));
    }
  }
  if (stored.valid()) stored.get();
  file.finish();
  return header;
}

}  // namespace ckpt
