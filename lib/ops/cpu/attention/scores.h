#pragma once

#include "ops/cpu/attention/tiles.h"

namespace ckpt::kernels::cpu_attention {

/// A tile of one head's scores. Its arrays are [keys, kTile] with a column for each query, so that the softmax runs
/// across the lanes of a vector. Columns up to `queries.padded()` are computed, and those past the queries mean
/// nothing.
struct ScoreTile {
  const CpuAttentionForward& args;
  int sequence, head;
  Positions queries, keys;

  /// From `key_rows` [keys, head size] and `scaled_queries` [head size, kTile]. Hidden scores are minus infinity.
  /// Under a soft cap, optional `slopes` gets its derivatives.
  void write_scores(StridedMatrix key_rows, const float* scaled_queries, float* scores, float* slopes = nullptr) const;

  void write_dropout_factors(float* factors) const;

  /// Adds each score's gradient to its distance's entry in `sums` [2 * bias_reach + 1].
  void add_bias_gradient(const float* score_gradients, float* sums) const;

  /// values *= factors
  void multiply(float* values, const float* factors) const;
};

}  // namespace ckpt::kernels::cpu_attention
