#pragma once

#include "ops/cuda/attention/scores.cuh"
#include "ops/kernels/activation.h"
#include "ops/kernels/general_attention.h"

// What the general attention kernels share. As in attention/scores.cuh, a block keeps tiles of its own rows while
// those of the other side stream past. Here the two tiles of a streamed position come one after the other, so one
// buffer is enough, and heads of 256 fit in the 99 KiB of shared memory that consumer cards give a block.
//
// A head that is narrower than Plan::kHeadSize is padded with zeros in shared memory.

namespace ckpt::kernels {

/// One head of one sequence, of any width.
struct PaddedSlice {
  HeadSlice slice;
  int head_size;

  /// One panel's columns. To a thread whose 16-byte chunk lies past the head's end it has no rows, so that thread
  /// copies zeros in and nothing out.
  __device__ HeadSlice panel(int index) const {
    const int column = index * kTile + threadIdx.x % 8 * kVectorWidth;
    return {slice.data + index * kTile, slice.stride, column < head_size ? slice.rows : 0};
  }

  template <int kPanels, int kThreads>
  __device__ void start_copy(char* tile, int first_row) const {
#pragma unroll
    for (int index = 0; index < kPanels; ++index) {
      start_tile_copy<kTile, kThreads>(tile + index * kPanelBytes, panel(index), first_row);
    }
  }

  /// See store_tile.
  template <int kPanels>
  __device__ void store(const Fragment (&values)[kPanels], float2 factors, char* tile, int first_row) const {
#pragma unroll
    for (int index = 0; index < kPanels; ++index) {
      Fragment of_panel[1];
#pragma unroll
      for (int element = 0; element < 32; ++element) of_panel[0][element] = values[index][element];
      store_tile(of_panel, factors, tile + index * kPanelBytes, panel(index), first_row);
    }
  }
};

/// A block's way over the tiles of the other side that its rows can see. With `kOwnsKeys`, scores have keys down and
/// queries across.
template <typename Plan, bool kOwnsKeys>
struct Sweep {
  Place<Plan> place;
  int head_size;
  int first_block_row, first_row;  ///< Own rows: the block's, and this group's.
  int back, ahead;                 ///< How far an own row sees on the other side.
  int first_tile, end_tile;
  float cap_scale;       ///< From a product to the argument of the soft cap's tanh; 0 if there is no cap.
  float exponent_scale;  ///< From what `cap_and_mask` leaves to the log2 of a weight.

  __device__ Sweep(const AttentionForward& args, const ScoreRule& rule)
      : place(args, kOwnsKeys ? blockIdx.y * args.heads_per_key : blockIdx.y),
        head_size(args.head_size),
        first_block_row(kOwnsKeys ? blockIdx.x * Plan::kRows : place.first_block_query()),
        first_row(first_block_row + place.group * kTile),
        back(kOwnsKeys ? rule.visible.after : rule.visible.before),
        ahead(kOwnsKeys ? rule.visible.before : rule.visible.after),
        first_tile(max(0, first_block_row - back) / kTile),
        end_tile(ceil_div(min(other_rows(), first_block_row + Plan::kRows + ahead), kTile)),
        cap_scale(rule.soft_cap != 0 ? args.scale / rule.soft_cap : 0),
        exponent_scale((rule.soft_cap != 0 ? rule.soft_cap : args.scale) * kLog2E) {}

  __device__ int own_rows() const { return kOwnsKeys ? place.keys : place.queries; }
  __device__ int other_rows() const { return kOwnsKeys ? place.queries : place.keys; }
  __device__ bool idle() const { return first_block_row >= own_rows(); }

  __device__ PaddedSlice query_side(HeadRows rows) const {
    return slice(rows, place.head, place.first_query_token, place.queries);
  }

  __device__ PaddedSlice key_side(HeadRows rows) const {
    return slice(rows, place.key_head, place.first_key_token, place.keys);
  }

  __device__ KeepMask keep_mask(const Dropout& dropout, int tile) const {
    KeepMask keep;
    keep.draw<kOwnsKeys>(dropout, place, kOwnsKeys ? tile * kTile : first_row, kOwnsKeys ? first_row : tile * kTile);
    return keep;
  }

  /// Under a soft cap, replaces each product by its tanh. Then sets those of hidden pairs, and of streamed rows past
  /// the end, to minus infinity. The quick tanh is good to 11 bits, and so finer than the bf16 score in Transformers.
  __device__ void cap_and_mask(Fragment& scores, int tile) const {
    if (cap_scale != 0) {
#pragma unroll
      for (float& score : scores) score = quick_tanh(score * cap_scale);
    }
    const int offset = tile * kTile - first_row;
    const int columns = other_rows() - tile * kTile;
    if (columns >= kTile && offset - (kTile - 1) >= -back && offset + (kTile - 1) <= ahead) return;
    const int own_offset = offset + own_column() - own_row();
#pragma unroll
    for (int element = 0; element < 32; ++element) {
      const int distance = own_offset + column_step(element) - row_step(element);
      if (distance < -back || distance > ahead || own_column() + column_step(element) >= columns) {
        scores[element] = -INFINITY;
      }
    }
  }

  /// The attention weight for what `cap_and_mask` has left.
  __device__ float weight(float score, float log_sum) const {
    return ptx::exp2_approx(fmaf(score, exponent_scale, -log_sum));
  }

  /// The derivative of the soft cap there.
  __device__ float slope(float score) const { return cap_scale != 0 ? fmaxf(0, fmaf(-score, score, 1)) : 1; }

 private:
  __device__ PaddedSlice slice(HeadRows rows, int head, int first_token, int count) const {
    return {{rows.data + int64_t{first_token} * rows.stride + head * head_size, rows.stride, count}, head_size};
  }
};

/// Streams two tiles for each position, one after the other, through Plan::kStages buffers. With two, each tile is
/// copied while the one before it is used. `copy_first(buffer, tile)` and `copy_second` start the copies. All threads
/// of the block make the same calls.
template <typename Plan, typename CopyFirst, typename CopySecond>
struct TilePairs {
  char* buffers;
  CopyFirst copy_first;
  CopySecond copy_second;

  __device__ void begin(int tile) const {
    if (Plan::kStages == 2) copy_first(buffers, tile);
  }

  __device__ const char* await_first(int tile) const {
    if (Plan::kStages == 1) {
      __syncthreads();
      copy_first(buffers, tile);
    }
    land();
    if (Plan::kStages == 2) copy_second(second_buffer(), tile);
    return buffers;
  }

  __device__ const char* await_second(int tile, int end_tile) const {
    if (Plan::kStages == 1) {
      __syncthreads();
      copy_second(buffers, tile);
    }
    land();
    if (tile + 1 < end_tile) begin(tile + 1);
    return second_buffer();
  }

 private:
  __device__ char* second_buffer() const { return buffers + (Plan::kStages - 1) * Plan::kTileBytes; }

  /// Afterwards all copies that were started are there, and no thread still reads an earlier tile.
  __device__ static void land() {
    ptx::cp_async_wait_all();
    Plan::Cores::publish_shared_memory();
    __syncthreads();
  }
};

template <typename Plan, typename CopyFirst, typename CopySecond>
__device__ TilePairs<Plan, CopyFirst, CopySecond> tile_pairs(char* buffers, CopyFirst first, CopySecond second) {
  return {buffers, first, second};
}

/// Shared memory: `own_tiles` for each group, the buffers, and two floats for each streamed row.
template <typename Plan>
constexpr int sweep_shared_bytes(int own_tiles) {
  return (own_tiles * Plan::kGroups + Plan::kStages) * Plan::kTileBytes + 2 * kTile * sizeof(float);
}

}  // namespace ckpt::kernels
