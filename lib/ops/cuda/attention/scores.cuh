#pragma once

#include "ops/cuda/attention/tiles.cuh"

// What the three attention kernels share: which rows a block owns, and the bias, mask and dropout of a score tile.
//
// Each group keeps one tile of its *own* rows in shared memory while tiles of the other side stream past. The
// forward and query-gradient kernels own queries; the key-gradient kernel owns keys and sees scores transposed.
// Every result has one writer, which adds in a fixed order, so there are no atomics.

namespace ckpt::kernels {

/// The shape of a thread block. More groups share each streamed tile; more blocks on a multiprocessor overlap better.
template <typename TensorCores, int kHead, int kGroupCount, int kStageCount, int kResidentBlocks>
struct Plan {
  using Cores = TensorCores;
  static constexpr int kHeadSize = kHead;
  static constexpr int kPanels = kHead / kTile;
  static constexpr int kTileBytes = kPanels * kPanelBytes;
  static constexpr int kGroups = kGroupCount;
  static constexpr int kThreads = kGroupCount * kGroupThreads;
  static constexpr int kRows = kGroupCount * kTile;
  static constexpr int kStages = kStageCount;
  static constexpr int kBlocks = kResidentBlocks;
};

CKPT_HOST_DEVICE int bias_width(const AttentionForward& args) {
  return args.bias != nullptr ? 2 * args.bias_reach + 1 : 0;
}

/// The grid is (row blocks, heads of the own side, sequences).
template <typename Plan>
struct Place {
  int head, key_head, sequence;
  int group;
  int first_query_token, queries;
  int first_key_token, keys;

  __device__ Place(const AttentionForward& args, int query_head)
      : head(query_head),
        key_head(query_head / args.heads_per_key),
        sequence(blockIdx.z),
        // The shuffle tells the compiler that a whole warp agrees.
        group(Plan::kGroups == 1 ? 0 : __shfl_sync(kAllLanes, threadIdx.x / kGroupThreads, 0)),
        first_query_token(args.query_offsets[sequence]),
        queries(args.query_offsets[sequence + 1] - first_query_token),
        first_key_token(args.key_offsets[sequence]),
        keys(args.key_offsets[sequence + 1] - first_key_token) {}

  __device__ HeadSlice query_side(HeadRows rows) const { return slice(rows, head, first_query_token, queries); }
  __device__ HeadSlice key_side(HeadRows rows) const { return slice(rows, key_head, first_key_token, keys); }

  /// Where this head and sequence start in a [heads, query tokens] array.
  __device__ int64_t first_statistic(const AttentionForward& args) const {
    return int64_t{head} * args.query_tokens + first_query_token;
  }

  /// Under a causal mask late queries have the most work, so their blocks start first.
  __device__ static int first_block_query() { return (gridDim.x - 1 - blockIdx.x) * Plan::kRows; }

  /// How many key tiles the queries before `end_query` can see.
  __device__ int visible_key_tiles(const AttentionForward& args, int end_query) const {
    return ceil_div(args.causal ? min(keys, end_query) : keys, kTile);
  }

 private:
  __device__ static HeadSlice slice(HeadRows rows, int which, int first_token, int count) {
    return {rows.data + int64_t{first_token} * rows.stride + which * Plan::kHeadSize, rows.stride, count};
  }
};

/// Copies this head's biases to shared memory, in the units of unscaled scores.
template <typename Plan>
__device__ void load_bias(float* table, const AttentionForward& args) {
  const int width = bias_width(args);
  for (int index = threadIdx.x; index < width; index += Plan::kThreads) {
    table[index] = __fdividef(args.bias[blockIdx.y * width + index], args.scale);
  }
}

/// The table entry for a tile's main diagonal. A far tile moves to the table's flat margin.
__device__ inline int bias_index(const AttentionForward& args, int first_query, int first_key) {
  const int farthest = args.bias_reach - (kTile - 1);
  return args.bias_reach + max(-farthest, min(farthest, first_key - first_query));
}

/// Adds the position bias, and sets the scores of hidden keys and of streamed rows past the end to minus infinity.
template <bool kTransposed, typename Plan>
__device__ void bias_and_mask(Fragment& scores, const AttentionForward& args, const Place<Plan>& place,
                              const float* table, int first_query, int first_key) {
  constexpr int kSign = kTransposed ? -1 : 1;  // Key minus query, for column minus row.
  const int own_diagonal = kSign * (own_column() - own_row());
  if (args.bias != nullptr) {
    const float* own = table + bias_index(args, first_query, first_key) + own_diagonal;
#pragma unroll
    for (int element = 0; element < 32; ++element) {
      scores[element] += own[kSign * (column_step(element) - row_step(element))];
    }
  }
  const int columns = kTransposed ? place.queries - first_query : place.keys - first_key;
  const bool on_diagonal = args.causal && first_query == first_key;
  if (columns >= kTile && !on_diagonal) return;
  const int own_columns = columns - own_column();
  const int last_visible = on_diagonal ? -own_diagonal : 2 * kTile;
#pragma unroll
  for (int element = 0; element < 32; ++element) {
    if (column_step(element) >= own_columns || kSign * (column_step(element) - row_step(element)) > last_visible) {
      scores[element] = -INFINITY;
    }
  }
}

/// Which of a fragment's elements survive dropout.
class KeepMask {
 public:
  template <bool kTransposed, typename Plan>
  __device__ void draw(const Dropout& dropout, const Place<Plan>& place, int first_query, int first_key) {
    if (!dropout.active()) {
      for (uint32_t& word : words_) word = ~0U;
      return;
    }
    // Adding this to two 15-bit numbers carries into the top bit of each that reaches the threshold.
    const uint32_t lift = (Dropout::kLevels - dropout.threshold) * 0x10001;
    const auto top_bytes = [lift](uint32_t first, uint32_t second) {
      return ptx::permute_bytes((first & 0x7fff7fff) + lift, (second & 0x7fff7fff) + lift, 0x7351);
    };
#pragma unroll
    for (int patch = 0; patch < 4; ++patch) {
      const RandomWords random = dropout.attention_words(
          place.sequence, place.head, first_query / 16 + (kTransposed ? patch : warp_in_group()),
          first_key / 16 + (kTransposed ? warp_in_group() : patch), lane());
      words_[2 * patch] = kTransposed ? ptx::movmatrix(top_bytes(random.x, random.z)) : top_bytes(random.x, random.y);
      words_[2 * patch + 1] =
          kTransposed ? ptx::movmatrix(top_bytes(random.y, random.w)) : top_bytes(random.z, random.w);
    }
  }

  /// `value` or zero.
  __device__ float apply(float value, int element) const {
    const uint32_t byte = kSpreadSign | (element % 2 * 2 + row_half(element));
    return __uint_as_float(__float_as_uint(value) & ptx::permute_bytes(words_[element / 4], 0, byte * 0x1111));
  }

  __device__ void apply(PackedFragment& pairs) const {
#pragma unroll
    for (int pair = 0; pair < 16; ++pair) {
      const uint32_t byte = kSpreadSign | pair % 2;
      pairs[pair] &= ptx::permute_bytes(words_[pair / 2], 0, byte * 0x0011 + (byte + 2) * 0x1100);
    }
  }

 private:
  /// In a selector of `permute_bytes`, fills the byte with the top bit of the chosen one.
  static constexpr uint32_t kSpreadSign = 8;

  /// A word for each four elements. The top bit of byte `2 * column parity + row half` is set to keep one.
  uint32_t words_[8];
};

}  // namespace ckpt::kernels
