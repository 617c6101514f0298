#include "ops/cpu/tile_product.h"

#include "ops/cpu/vectorized.h"
#include "ops/kernels/types.h"

namespace ckpt::kernels {
namespace {

constexpr int kRowVectors = kProductColumns / kVectorWidth;

/// The sums of kRows rows by kProductColumns columns stay in registers.
template <int kRows, bool kAdds>
CKPT_HOST_DEVICE void multiply_rows(const TileProduct& product, int first_row) {
  const auto [data, row_stride, column_stride] = product.left;
  const int64_t stride = product.stride;
  for (int first_column = 0; first_column < product.columns; first_column += kProductColumns) {
    const float* left = data + first_row * row_stride;
    const float* right = product.right + first_column;
    Lanes sums[kRows * kRowVectors] = {};
#pragma GCC unroll 2
    for (int step = product.depth; step > 0; --step, left += column_stride, right += stride) {
#pragma GCC unroll 12
      for (int index = 0; index < kRows * kRowVectors; ++index) {
        sums[index] +=
            left[index / kRowVectors * row_stride] * reinterpret_cast<const Lanes*>(right)[index % kRowVectors];
      }
    }
    float* corner = product.out + first_row * stride + first_column;
#pragma GCC unroll 12
    for (int index = 0; index < kRows * kRowVectors; ++index) {
      Lanes* out = reinterpret_cast<Lanes*>(corner + index / kRowVectors * stride) + index % kRowVectors;
      *out = kAdds ? *out + sums[index] : sums[index];
    }
  }
}

/// Six rows make twelve sums, which with three operands fit AVX's sixteen registers. Fewer than ten would leave the
/// multipliers waiting for their own results, so what six do not divide goes in fives.
template <bool kAdds>
CKPT_HOST_DEVICE void multiply(const TileProduct& product) {
  int row = 0;
  for (; product.rows - row >= 5 && (product.rows - row) % 6 != 0; row += 5) multiply_rows<5, kAdds>(product, row);
  for (; product.rows - row >= 6; row += 6) multiply_rows<6, kAdds>(product, row);
  for (; row < product.rows; ++row) multiply_rows<1, kAdds>(product, row);
}

CKPT_VECTORIZED_WITH_FMA void multiply(const TileProduct& product, bool adds) {
  adds ? multiply<true>(product) : multiply<false>(product);
}

}  // namespace

void write_tile_product(const TileProduct& product) {
  multiply(product, /*adds=*/false);
}

void add_tile_product(const TileProduct& product) {
  multiply(product, /*adds=*/true);
}

}  // namespace ckpt::kernels
