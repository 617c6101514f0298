#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace ckpt {

struct TensorSpec {
  std::string name;
  std::vector<int64_t> shape;

  int64_t elements() const { return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>()); }

  /// A range outside the tensor is the caller's bug, and would otherwise read a neighbour's bytes.
  void check_range(int64_t first, int64_t count) const {
    if (first < 0 || count > elements() - first) throw std::out_of_range("elements outside the tensor " + name);
  }
};

/// How floats are stored in a file.
enum class StoredType : uint8_t { kFp32, kBf16, kFp16 };

/// Fills `out` with the elements from `first` on (row-major) of tensor number `tensor` in a list of TensorSpec.
/// Tensors pass between files and devices in such pieces, so none is ever whole in host memory.
using FloatSource = std::function<void(size_t tensor, int64_t first, std::span<float> out)>;

/// The most elements in one piece.
inline constexpr int64_t kPieceElements = int64_t{4} << 20;

}  // namespace ckpt
