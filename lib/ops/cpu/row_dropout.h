#pragma once

#include <vector>

#include "ops/kernels/dropout.h"

namespace ckpt::kernels {

/// One thread's dropout factors for a matrix, a row at a time. Without dropout they are ones.
class RowDropout {
 public:
  /// `width` is a multiple of kVectorWidth.
  RowDropout(const Dropout& dropout, int width) : dropout_(dropout), factors_(width, 1.0F) {}

  /// [width], valid until the next call.
  const float* factors_of(int64_t row);

 private:
  Dropout dropout_;
  std::vector<float> factors_;
};

}  // namespace ckpt::kernels
