// The tensor-core instructions of sm_80.

#include "emulator/fragments.h"
#include "ops/cpu/vectorized.h"
#include "ops/cuda/ptx.cuh"

namespace ckpt::emulator {
namespace {

using Piece = std::array<std::array<uint16_t, 8>, 8>;

uint32_t word_of_lane(const Piece& piece, int lane, bool transposed) {
  const int row = lane / 4;
  const int column = lane % 4 * 2;
  return transposed ? piece[column][row] | uint32_t{piece[column + 1][row]} << 16
                    : piece[row][column] | uint32_t{piece[row][column + 1]} << 16;
}

struct MatrixLoad {
  uint32_t* to;
  uint32_t row_address;
};

template <bool kTransposed>
void load(const LaneOperands& operands) {
  const auto lanes = whole_warp<MatrixLoad>(operands);
  for (int matrix = 0; matrix < 4; ++matrix) {
    Piece piece;
    for (int row = 0; row < 8; ++row) memcpy(&piece[row], shared_at(lanes[8 * matrix + row]->row_address, 16), 16);
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane]->to[matrix] = word_of_lane(piece, lane, kTransposed);
  }
}

void transpose(const LaneOperands& operands) {
  const auto words = whole_warp<uint32_t>(operands);
  Piece piece;
  for (int lane = 0; lane < kLanes; ++lane) memcpy(&piece[lane / 4][lane % 4 * 2], words[lane], sizeof(uint32_t));
  for (int lane = 0; lane < kLanes; ++lane) *words[lane] = word_of_lane(piece, lane, /*transposed=*/true);
}

struct Product {
  float* sums;
  const uint32_t *left, *right;
};

CKPT_VECTORIZED void multiply_and_add(const LaneOperands& operands) {
  constexpr int kColumns = 8;
  const auto lanes = whole_warp<Product>(operands);
  Matrix<kWarpRows, kDepth> left;
  Matrix<kDepth, kColumns> right;
  for (int lane = 0; lane < kLanes; ++lane) {
    place_left(left, lane, lanes[lane]->left);
    for (int word = 0; word < 2; ++word) {  // The right operand's two pieces are held transposed.
      for (int half = 0; half < 2; ++half) {
        right[word * 8 + lane % 4 * 2 + half][lane / 4] = half_of(lanes[lane]->right[word], half);
      }
    }
  }
  const Matrix<kWarpRows, kColumns> product = multiply<kColumns>(left, right);
  for (int lane = 0; lane < kLanes; ++lane) add_to_lane<kColumns>(lanes[lane]->sums, lane, product);
}

}  // namespace

void load_matrices(uint32_t (&to)[4], uint32_t shared, bool transposed) {
  MatrixLoad operands{to, shared};
  run_as_warp(transposed ? load<true> : load<false>, &operands);
}

}  // namespace ckpt::emulator

namespace ckpt::kernels::ptx {

uint32_t movmatrix(uint32_t word) {
  emulator::run_as_warp(emulator::transpose, &word);
  return word;
}

void mma(float* sums, const uint32_t* left, const uint32_t* right) {
  emulator::Product operands{sums, left, right};
  emulator::run_as_warp(emulator::multiply_and_add, &operands);
}

}  // namespace ckpt::kernels::ptx
