#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "ops/cpu/tile_product.h"
#include "ops/kernels/cpu_attention.h"

// How attention is cut up, and the copies between the packed tokens and a thread's tiles.

namespace ckpt::kernels::cpu_attention {

/// Queries and keys meet in square tiles of this size, counted from the start of their sequence.
inline constexpr int kTile = 64;
static_assert(kCpuAttentionChunk % kTile == 0 && kTile % kProductColumns == 0 && kProductColumns % kDropoutPatch == 0);

/// A run of positions in one sequence.
struct Positions {
  int first, count;

  int end() const { return first + count; }
  int tiles() const { return ceil_div(count, kTile); }
  Positions tile(int index) const { return {first + index * kTile, std::min(kTile, count - index * kTile)}; }

  /// The count as the columns of a product.
  int padded() const { return static_cast<int>(round_up(count, kProductColumns)); }
};

/// Whether any of the queries sees any of the keys.
inline bool sees(Window visible, Positions queries, Positions keys) {
  return keys.first < queries.end() + visible.after && queries.first - visible.before < keys.end();
}

/// Up to kCpuAttentionChunk queries of one sequence.
struct QueryChunk {
  int sequence;
  Positions queries;
};

std::vector<QueryChunk> query_chunks(std::span<const int32_t> query_offsets);

/// One head of one sequence: [positions, size], with rows `stride` elements apart.
struct Head {
  float* data;
  int64_t stride;
  int size;

  Head(FloatHeadRows rows, int first_token, int head, int head_size)
      : data(rows.data + first_token * rows.stride + head * head_size), stride(rows.stride), size(head_size) {}

  float* row(int position) const { return data + position * stride; }
};

/// A thread's own [rows, columns], at first zeros. Columns are a multiple of kProductColumns, and each row starts a
/// cache line.
class Buffer {
 public:
  Buffer(int rows, int least_columns);

  int columns() const { return columns_; }
  float* row(int index) const { return start_ + int64_t{index} * columns_; }
  StridedMatrix from_row(int index) const { return {row(index), columns_}; }

  void zero_rows(int count) const { std::fill_n(start_, int64_t{count} * columns_, 0.0F); }

  /// Row i becomes that of position `positions.first + i`.
  void load(const Head& head, Positions positions) const;

  /// Column i becomes that row times `factor`, and the padding of the positions zero. It fills `head.size` rows.
  void load_transposed(const Head& head, Positions positions, float factor) const;

  /// The way back from `load`, which adds the rows times `factor`.
  void add_to(const Head& head, Positions positions, float factor) const;

 private:
  int columns_;
  std::unique_ptr<float[]> storage_;
  float* start_;
};

/// A number for each query of a tile.
using PerQuery = std::array<float, kTile>;

}  // namespace ckpt::kernels::cpu_attention
