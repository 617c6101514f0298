#pragma once

#include "emulator/grid.h"
#include "ops/kernels/types.h"

// How a warp's lanes hold the matrices of `mma` and `wgmma`. In each 8 by 8 piece, lane l has the two elements at row
// l / 4 and column 2 * (l % 4).

namespace ckpt::emulator {

inline constexpr int kWarpRows = 16;
inline constexpr int kDepth = 16;  ///< The summed dimension of one product.

template <int kRows, int kColumns>
using Matrix = std::array<std::array<float, kColumns>, kRows>;

inline float half_of(uint32_t word, int half) {
  return kernels::float_from_bits(half == 0 ? word << 16 : word & 0xffff0000);
}

/// Puts in one lane's four words of a left operand. Its pieces run down first, then across.
inline void place_left(Matrix<kWarpRows, kDepth>& left, int lane, const uint32_t* words) {
  for (int word = 0; word < 4; ++word) {
    for (int half = 0; half < 2; ++half) {
      left[lane / 4 + word % 2 * 8][word / 2 * 8 + lane % 4 * 2 + half] = half_of(words[word], half);
    }
  }
}

/// Adds one lane's share of `product` to its sums, whose pieces also run down first.
template <int kColumns>
void add_to_lane(float* sums, int lane, const Matrix<kWarpRows, kColumns>& product) {
  for (int piece = 0; piece < kColumns / 4; ++piece) {
    for (int half = 0; half < 2; ++half) {
      sums[2 * piece + half] += product[lane / 4 + piece % 2 * 8][piece / 2 * 8 + lane % 4 * 2 + half];
    }
  }
}

template <int kColumns>
[[gnu::always_inline]] inline Matrix<kWarpRows, kColumns> multiply(const Matrix<kWarpRows, kDepth>& left,
                                                                   const Matrix<kDepth, kColumns>& right) {
  Matrix<kWarpRows, kColumns> product;
  for (int row = 0; row < kWarpRows; ++row) {
#pragma omp simd
    for (int column = 0; column < kColumns; ++column) {
      float sum = 0;
#pragma GCC unroll 16
      for (int depth = 0; depth < kDepth; ++depth) sum += left[row][depth] * right[depth][column];
      product[row][column] = sum;
    }
  }
  return product;
}

}  // namespace ckpt::emulator
