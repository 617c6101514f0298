#pragma once

#include <cstdint>

namespace ckpt::kernels {

/// out = rows * transpose(matrix), for few rows. BLAS would first repack the matrix, which then costs more than the
/// product; this reads it once, as it lies.
struct ThinProduct {
  const float* rows;    ///< [row_count, depth]
  const float* matrix;  ///< [columns, depth]
  float* out;           ///< [row_count, columns]
  int64_t row_count, columns;
  int64_t depth;  ///< A multiple of kVectorWidth.
};

void run(const ThinProduct& args);

}  // namespace ckpt::kernels
