#pragma once

#include "base/arithmetic.h"
#include "engine/parameter_store.h"

// Sums over the rows or columns of a gradient whose bits do not depend on where its shards are cut.
//
// Shards are cut anywhere in a row. So a matrix is cut a second time, by its shape alone, into *tiles* of whole rows.
// The rank in whose shard a tile starts fetches the rest of it and sums all of it. The tiles' results are then
// exchanged, and added in their order.

namespace ckpt {

/// The length of a parameter's rows. A vector is one row. So is a convolution's filter of [channels, 1, taps], since
/// Transformers' Adafactor keeps a moment for each of its elements.
inline int64_t row_length(const TensorSpec& tensor) {
  return tensor.shape.size() == 2 ? tensor.shape[1] : tensor.elements();
}

/// A trainable parameter as [rows, columns].
struct TiledMatrix {
  /// A tile has about `tile_elements`.
  TiledMatrix(const ParameterStore& store, ParameterId parameter, int64_t tile_elements);

  int64_t tiles() const { return ceil_div(rows, tile_rows); }
  ElementRange rows_of(int64_t tile) const { return {tile * tile_rows, std::min(tile_rows, rows - tile * tile_rows)}; }

  /// Within the matrix's flat group.
  ElementRange elements_of(int64_t tile) const {
    return {offset + rows_of(tile).first * columns, rows_of(tile).count * columns};
  }

  ParameterId id;
  int64_t offset;  ///< Of its first element in its flat group.
  int64_t rows, columns, tile_rows;
};

/// The step's gradients of one flat group, for the tiles that start in this rank's shard. All ranks make it together.
class GradientTiles {
 public:
  /// `matrices` are those of the group.
  GradientTiles(const ParameterStore& store, const Shard& shard, std::span<const TiledMatrix> matrices);

  /// Calls `use(tile, gradients)` for each of this rank's tiles of the matrix. The gradients are a copy as fp32 [rows
  /// of the tile, columns] at the start of flat `scratch`, which `use` may change.
  void for_each(const TiledMatrix& matrix, const at::Tensor& scratch,
                const std::function<void(int64_t, const at::Tensor&)>& use) const;

 private:
  int64_t first_element_;
  at::Tensor own_;        ///< This rank's shard, on the device.
  at::Tensor following_;  ///< What comes after it in the group, as far as a tile can reach.
};

}  // namespace ckpt
