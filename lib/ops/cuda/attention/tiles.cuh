#pragma once

#include "ops/cuda/common.cuh"
#include "ops/kernels/attention.h"

// How 64-row tiles lie in shared memory and in registers, and how they get there.
//
// A *group* is four warps that work on one tile. In shared memory, a tile is one or more *panels* of 64 rows by 64
// bf16 columns. Each 128-byte row has its 16-byte chunks permuted by XOR with the row number: that is the layout
// Hopper's matrix instructions read, and it also frees `ldmatrix` of bank conflicts.

namespace ckpt::kernels {

inline constexpr int kTile = kAttentionTile;
inline constexpr int kGroupThreads = 4 * kWarpSize;
inline constexpr int kPanelRowBytes = kTile * sizeof(Bf16);
inline constexpr int kPanelBytes = kTile * kPanelRowBytes;

/// The XOR pattern is taken from address bits, so panels start on a multiple of eight rows' bytes.
inline constexpr int kPanelAlignment = 8 * kPanelRowBytes;

/// A thread's 32 elements of a 64 by 64 fp32 tile, as tensor cores leave them: element i is in row
/// `own_row() + row_step(i)` and column `own_column() + column_step(i)`.
using Fragment = float[32];

/// The same elements as bf16 pairs, which is also the layout of a product's left operand.
using PackedFragment = uint32_t[16];

__device__ inline int lane() {
  return threadIdx.x % kWarpSize;
}

__device__ inline int warp_in_group() {
  return threadIdx.x % kGroupThreads / kWarpSize;
}

__device__ inline int own_row() {
  return warp_in_group() * 16 + lane() / 4;
}

__device__ inline int own_column() {
  return lane() % 4 * 2;
}

/// Which of its two rows a fragment's element is in.
__device__ constexpr int row_half(int element) {
  return element / 2 % 2;
}

__device__ constexpr int row_step(int element) {
  return row_half(element) * 8;
}

__device__ constexpr int column_step(int element) {
  return element / 4 * 8 + element % 2;
}

/// The byte offset in a tile of eight columns, from column 8 * `chunk` on.
__device__ inline uint32_t tile_offset(int row, int chunk) {
  return chunk / 8 * kPanelBytes + row * kPanelRowBytes + (chunk % 8 ^ row % 8) * 16;
}

/// The block's dynamic shared memory, from its first address where a panel may start.
__device__ inline char* aligned_shared_memory() {
  char* shared_memory = ptx::dynamic_shared_memory();
  return shared_memory + (0 - ptx::shared_address(shared_memory)) % kPanelAlignment;
}

/// One head of one sequence.
struct HeadSlice {
  Bf16* data;
  int stride, rows;

  __device__ Bf16* row(int index) const { return data + int64_t{index} * stride; }
};

/// Starts copying a tile's rows, from `first_row` on, with `kThreads` threads. Rows past the end become zeros.
template <int kHeadSize, int kThreads>
__device__ void start_tile_copy(char* tile, const HeadSlice& slice, int first_row) {
  constexpr int kChunks = kHeadSize / kVectorWidth;
  constexpr int kRowsPerPass = kThreads / kChunks;
  static_assert(kRowsPerPass % 8 == 0, "every pass must permute chunks in the same way");
  const int chunk = threadIdx.x % kChunks;
  const int row = threadIdx.x % kThreads / kChunks;
  const uint32_t to = ptx::shared_address(tile) + tile_offset(row, chunk);
  const Bf16* from = slice.row(first_row + row) + chunk * kVectorWidth;
  const int rows_left = slice.rows - first_row - row;
#pragma unroll
  for (int step = 0; step < kTile; step += kRowsPerPass) {
    ptx::cp_async_16(to + step * kPanelRowBytes, from + step * slice.stride, step < rows_left ? 16 : 0);
  }
}

/// Starts copying one float, or a zero.
__device__ inline void start_float_copy(float* to, const float* from, bool valid) {
  ptx::cp_async_4(ptx::shared_address(to), from, valid ? 4 : 0);
}

/// Calls `compute(tile, stage)` for tiles `first` to `end`, each once its copies have landed for the whole block. The
/// caller has already called `start_copies(first, 0)`. With two stages, the next tile is copied during `compute`.
template <typename Plan, typename StartCopies, typename Compute>
__device__ void stream_tiles(int first, int end, StartCopies start_copies, Compute compute) {
  for (int tile = first; tile < end; ++tile) {
    const int stage = (tile - first) & (Plan::kStages - 1);
    ptx::cp_async_wait_all();
    Plan::Cores::publish_shared_memory();
    __syncthreads();
    if (Plan::kStages == 2 && tile + 1 < end) start_copies(tile + 1, stage ^ 1);
    compute(tile, stage);
    if (Plan::kStages == 1 && tile + 1 < end) {
      __syncthreads();
      start_copies(tile + 1, 0);
    }
  }
  __syncthreads();
}

__device__ inline void pack_fragment(const Fragment& values, PackedFragment& packed) {
#pragma unroll
  for (int pair = 0; pair < 16; ++pair) packed[pair] = ptx::pack_bf16(values[2 * pair], values[2 * pair + 1]);
}

/// Writes a group's result, each of a thread's two rows times its factor. It passes through `tile`, which the
/// group no longer needs, to reach memory in whole 16-byte chunks. A warp touches only its own 16 rows.
template <int kPanels>
__device__ void store_tile(const Fragment (&values)[kPanels], float2 factors, char* tile, const HeadSlice& slice,
                           int first_row) {
#pragma unroll
  for (int panel = 0; panel < kPanels; ++panel) {
#pragma unroll
    for (int element = 0; element < 32; element += 2) {
      const float factor = row_half(element) == 0 ? factors.x : factors.y;
      char* chunk = tile + tile_offset(own_row() + row_step(element), panel * 8 + element / 4);
      *reinterpret_cast<uint32_t*>(chunk + own_column() * sizeof(Bf16)) =
          ptx::pack_bf16(values[panel][element] * factor, values[panel][element + 1] * factor);
    }
  }
  __syncwarp();
  constexpr int kChunks = kPanels * 8;
  const int chunk = lane() % kChunks;
#pragma unroll
  for (int step = 0; step < 16; step += kWarpSize / kChunks) {
    const int row = warp_in_group() * 16 + step + lane() / kChunks;
    if (first_row + row >= slice.rows) break;
    *reinterpret_cast<uint4*>(slice.row(first_row + row) + chunk * kVectorWidth) =
        *reinterpret_cast<const uint4*>(tile + tile_offset(row, chunk));
  }
}

}  // namespace ckpt::kernels
