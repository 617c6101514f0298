#pragma once

#include "weights/tensor_spec.h"

namespace ckpt {

/// Consecutive elements of tensor number `tensor` in a list of TensorSpec.
struct TensorRange {
  size_t tensor = 0;
  int64_t first = 0;
  int64_t elements = 0;
};

/// Takes the elements from `first` on of tensor number `tensor`.
using FloatSink = std::function<void(size_t tensor, int64_t first, std::span<const float> piece)>;

/// How many of those cores are worth using for reading files.
int reading_threads(int cores);

/// Reads the ranges through one small buffer a thread, and gives each piece to `take`, in no fixed order.
void for_each_piece(std::span<const TensorRange> ranges, const FloatSource& source, const FloatSink& take, int threads);

}  // namespace ckpt
