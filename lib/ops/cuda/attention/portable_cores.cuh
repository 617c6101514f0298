#pragma once

#include "ops/cuda/attention/tiles.cuh"

namespace ckpt::kernels {

/// The two tile products that attention needs, with the `mma` instructions of sm_80 and everything after it. Each
/// warp works alone on its 16 rows, and a product is complete when the call returns.
struct PortableCores {
  static constexpr bool kCompiled = true;

  /// out = left * transpose(right), for two tiles of `kPanels` panels.
  template <int kPanels>
  __device__ static void start_scores(Fragment& out, const char* left, const char* right) {
    for (float& value : out) value = 0;
#pragma unroll
    for (int chunk = 0; chunk < kPanels * 8; chunk += 2) {
      uint32_t rows[4];
      load_patch<false>(rows, left, warp_in_group() * 16 + lane() % 16, chunk + lane() / 16);
#pragma unroll
      for (int patch = 0; patch < 4; ++patch) {
        uint32_t columns[4];
        load_patch<false>(columns, right, patch * 16 + lane() / 16 * 8 + lane() % 8, chunk + lane() / 8 % 2);
        multiply_patch(&out[patch * 8], rows, columns);
      }
    }
  }

  /// sums += left * right
  template <int kPanels>
  __device__ static void start_accumulate(Fragment (&sums)[kPanels], PackedFragment& left, const char* right) {
#pragma unroll
    for (int depth = 0; depth < 4; ++depth) {
#pragma unroll
      for (int patch = 0; patch < kPanels * 4; ++patch) {
        uint32_t columns[4];
        load_patch<true>(columns, right, depth * 16 + lane() % 16, patch * 2 + lane() / 16);
        multiply_patch(&sums[patch / 4][patch % 4 * 8], &left[depth * 4], columns);
      }
    }
  }

  template <int kStillRunning, typename... Results>
  __device__ static void finish(Results&... /*results*/) {}

  __device__ static void publish_shared_memory() {}

 private:
  /// Loads 16 by 16 elements; each lane names the row and chunk of one of the 32 eight-element pieces.
  template <bool kTransposed>
  __device__ static void load_patch(uint32_t (&to)[4], const char* tile, int row, int chunk) {
    ptx::ldmatrix<kTransposed>(to, ptx::shared_address(tile) + tile_offset(row, chunk));
  }

  /// Eight sums += the product of two 16 by 16 patches.
  __device__ static void multiply_patch(float* sums, const uint32_t* left, const uint32_t (&right)[4]) {
#pragma unroll
    for (int half = 0; half < 2; ++half) ptx::mma(sums + half * 4, left, &right[half * 2]);
  }
};

}  // namespace ckpt::kernels
