#include "weights/stored_tensor.h"

#include <algorithm>

#include "weights/float_codec.h"

namespace ckpt {
namespace {

/// Reading this many unwanted elements costs about as much as one more system call.
constexpr int64_t kCheapGap = 1024;

/// One dimension of a box of elements, with its strides in the file and in the output.
struct Axis {
  int64_t size, stored_stride, out_stride;
};

void scatter(const float* stored, std::span<const Axis> axes, float* out) {
  const auto [size, stored_stride, out_stride] = axes.front();
  for (int64_t index = 0; index < size; ++index) {
    if (axes.size() == 1) {
      out[index * out_stride] = stored[index * stored_stride];
    } else {
      scatter(stored + (index * stored_stride), axes.subspan(1), out + (index * out_stride));
    }
  }
}

/// Offsets count elements from the tensor's first.
class ElementReader {
 public:
  ElementReader(const InputFile& file, const HeaderEntry& entry, StoredType type)
      : file_(file), entry_(entry), type_(type) {}

  void read_run(int64_t offset, std::span<float> out) {
    const int64_t width = bytes_per_element(type_);
    const int64_t start = entry_.file_offset + (offset * width);
    if (type_ == StoredType::kFp32) return file_.read(start, std::as_writable_bytes(out));
    for (int64_t done = 0; done < std::ssize(out); done += kBufferElements) {
      const int64_t count = std::min(kBufferElements, std::ssize(out) - done);
      bytes_.resize(count * width);
      file_.read(start + (done * width), bytes_);
      decode_floats(bytes_, type_, out.subspan(done, count));
    }
  }

  /// Reads the largest box that starts at element `first` and fits in `out`. Returns its number of elements.
  int64_t read_leading_box(int64_t first, std::span<float> out) {
    std::vector<Axis> axes;
    int64_t offset = 0;
    int64_t elements = 1;
    bool can_grow = true;
    for (size_t axis = entry_.strides.size(); axis-- > 0;) {
      const int64_t size = entry_.spec.shape[axis];
      const int64_t index = first % size;
      first /= size;
      offset += index * entry_.strides[axis];
      if (!can_grow) continue;
      const int64_t count = std::min(size - index, std::ssize(out) / elements);
      axes.push_back({count, entry_.strides[axis], elements});
      elements *= count;
      can_grow = count == size;
    }
    read_box(offset, axes, elements, out.data());
    return elements;
  }

 private:
  /// Halves the box along its widest stride until it lies densely in a stretch of the file that fits the buffer.
  void read_box(int64_t offset, std::vector<Axis> axes, int64_t elements, float* out) {
    int64_t extent = 1;
    for (const Axis& axis : axes) extent += (axis.size - 1) * axis.stored_stride;
    if (extent <= std::min(kBufferElements, (2 * elements) + kCheapGap)) {
      floats_.resize(extent);
      read_run(offset, floats_);
      return scatter(floats_.data(), axes, out);
    }
    Axis& widest =
        *std::ranges::max_element(axes, {}, [](const Axis& axis) { return axis.size > 1 ? axis.stored_stride : 0; });
    const auto [size, stored_stride, out_stride] = widest;
    const int64_t half = size / 2;
    widest.size = half;
    read_box(offset, axes, elements / size * half, out);
    widest.size = size - half;
    read_box(offset + (half * stored_stride), axes, elements / size * (size - half), out + (half * out_stride));
  }

  const InputFile& file_;
  const HeaderEntry& entry_;
  StoredType type_;
  std::vector<std::byte> bytes_;
  std::vector<float> floats_;
};

}  // namespace

void read_elements(const InputFile& file, const HeaderEntry& entry, StoredType type, int64_t first,
                   std::span<float> out) {
  ElementReader reader(file, entry, type);
  if (entry.strides.empty()) return reader.read_run(first, out);
  for (int64_t done = 0; done < std::ssize(out);) done += reader.read_leading_box(first + done, out.subspan(done));
}

}  // namespace ckpt
