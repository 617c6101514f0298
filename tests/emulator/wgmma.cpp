// Hopper's `wgmma`. A product reads its operands and writes its sums only when its warp waits for it. Each of a
// group's four warps has 16 of the 64 rows.

#include <vector>

#include "emulator/async_copies.h"
#include "emulator/card.h"
#include "emulator/fragments.h"
#include "emulator/guarded_memory.h"
#include "emulator/per_thread.h"
#include "ops/cpu/vectorized.h"
#include "ops/cuda/ptx.cuh"

namespace ckpt::emulator {
namespace {

constexpr int kColumns = 64;
constexpr int kSumsOfLane = kWarpRows * kColumns / kLanes;

struct Product {
  float* sums;
  bool adds;
  const uint32_t* left_words;  ///< Null if `left` describes that operand; `right` is then transposed.
  uint64_t left, right;
};

struct ThreadProducts {
  std::vector<Product> started;
  std::vector<size_t> group_sizes;  ///< Of the committed ones, which come first in `started`.
  size_t uncommitted = 0;
  bool fenced = false;

  void clear() {
    started.clear();
    group_sizes.clear();
    uncommitted = 0;
    fenced = false;
  }
};

PerThread<ThreadProducts> products;

/// Eight elements of the matrix that `descriptor` describes: rows of 128 bytes, in runs of eight. Bits 4 to 6 of an
/// address are flipped by bits 7 to 9, which is the 128-byte swizzle.
std::array<float, 8> read_chunk(uint64_t descriptor, int row, int chunk) {
  if (descriptor >> 62 != 1 || (descriptor >> 49 & 7) != 0) {
    kernel_fault("a wgmma descriptor names a layout other than the 128-byte swizzle, which alone is emulated");
  }
  const uint32_t start = (descriptor & 0x3fff) * 16;
  const uint32_t run_bytes = (descriptor >> 32 & 0x3fff) * 16;
  const uint32_t address = start + row / 8 * run_bytes + row % 8 * 128 + chunk * 16;
  std::array<kernels::Bf16, 8> stored{};
  memcpy(stored.data(), shared_at(address ^ (address >> 7 & 7) << 4, 16), 16);
  std::array<float, 8> wide{};
  for (int index = 0; index < 8; ++index) wide[index] = kernels::widen(stored[index]);
  return wide;
}

template <int kRows, int kWidth>
Matrix<kRows, kWidth> read_matrix(uint64_t descriptor, int first_row) {
  Matrix<kRows, kWidth> matrix;
  for (int row = 0; row < kRows; ++row) {
    for (int chunk = 0; chunk < kWidth / 8; ++chunk) {
      std::ranges::copy(read_chunk(descriptor, first_row + row, chunk), &matrix[row][8 * chunk]);
    }
  }
  return matrix;
}

CKPT_VECTORIZED void complete(const std::array<const Product*, kLanes>& lanes) {
  const Product& first = *lanes[0];
  Matrix<kWarpRows, kDepth> left;
  Matrix<kDepth, kColumns> right;
  if (first.left_words != nullptr) {
    for (int lane = 0; lane < kLanes; ++lane) place_left(left, lane, lanes[lane]->left_words);
    right = read_matrix<kDepth, kColumns>(first.right, 0);
  } else {
    left = read_matrix<kWarpRows, kDepth>(first.left, static_cast<int>(threadIdx.x) / kLanes % 4 * kWarpRows);
    const Matrix<kColumns, kDepth> stored = read_matrix<kColumns, kDepth>(first.right, 0);
    for (int depth = 0; depth < kDepth; ++depth) {
      for (int column = 0; column < kColumns; ++column) right[depth][column] = stored[column][depth];
    }
  }
  const Matrix<kWarpRows, kColumns> product = multiply<kColumns>(left, right);
  for (int lane = 0; lane < kLanes; ++lane) {
    const Product& own = *lanes[lane];
    if (own.left != first.left || own.right != first.right) kernel_fault("a warp's wgmma descriptors differ");
    if (!own.adds) std::fill_n(own.sums, kSumsOfLane, 0.0F);
    add_to_lane<kColumns>(own.sums, lane, product);
  }
}

void complete_all(const LaneOperands& operands) {
  const auto due = whole_warp<std::span<const Product>>(operands);
  if (has_unfenced_copies()) kernel_fault("wgmma reads what cp.async wrote, with no fence.proxy.async between");
  for (const auto* of_lane : due) {
    if (of_lane->size() != due[0]->size()) kernel_fault("the lanes of a warp have started different products");
  }
  for (size_t index = 0; index < due[0]->size(); ++index) {
    std::array<const Product*, kLanes> lanes{};
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = &(*due[lane])[index];
    complete(lanes);
  }
}

void start(const Product& product) {
  ThreadProducts& own = products.own();
  if (!cards()[current_card()].has_wgmma) kernel_fault("this card's machine code has no wgmma");
  if (!own.fenced) kernel_fault("wgmma starts without wgmma.fence");
  if (!product.adds) fill_with_nan(product.sums, kSumsOfLane * sizeof(float));
  own.started.push_back(product);
  ++own.uncommitted;
}

}  // namespace

void wait_for_products(int still_running) {
  ThreadProducts& own = products.own();
  size_t count = 0;
  for (; std::ssize(own.group_sizes) > still_running; own.group_sizes.erase(own.group_sizes.begin())) {
    count += own.group_sizes.front();
  }
  std::span<const Product> due(own.started.data(), count);
  run_as_warp(complete_all, &due);
  own.started.erase(own.started.begin(), own.started.begin() + static_cast<ptrdiff_t>(count));
  own.fenced = false;
}

}  // namespace ckpt::emulator

namespace ckpt::kernels::ptx {

void wgmma_set(float (&out)[32], uint64_t left, uint64_t right) {
  emulator::start({out, false, nullptr, left, right});
}

void wgmma_add(float (&sums)[32], uint64_t left, uint64_t right) {
  emulator::start({sums, true, nullptr, left, right});
}

void wgmma_add_from_registers(float (&sums)[32], const uint32_t* left, uint64_t right) {
  emulator::start({sums, true, left, 0, right});
}

void wgmma_fence() {
  emulator::products.own().fenced = true;
}

void wgmma_commit() {
  emulator::ThreadProducts& own = emulator::products.own();
  own.group_sizes.push_back(own.uncommitted);
  own.uncommitted = 0;
}

}  // namespace ckpt::kernels::ptx
