#pragma once

#include <cstdint>

// Products of matrices that fit a core's cache, on the calling thread. Each element is one sum in the order of depth,
// wherever it lies in the result or in memory.

namespace ckpt::kernels {

/// The right operand and the result have a multiple of so many columns.
inline constexpr int kProductColumns = 16;

/// Element (i, j) is data[i * row_stride + j * column_stride].
struct StridedMatrix {
  const float* data;
  int64_t row_stride, column_stride = 1;

  StridedMatrix transposed() const { return {data, column_stride, row_stride}; }
};

struct TileProduct {
  StridedMatrix left;  ///< [rows, depth]
  const float* right;  ///< [depth, columns], with rows `stride` elements apart.
  float* out;          ///< [rows, columns], likewise.
  int64_t stride;
  int rows, columns, depth;
};

/// out = left * right
void write_tile_product(const TileProduct& product);

/// out += left * right
void add_tile_product(const TileProduct& product);

}  // namespace ckpt::kernels
