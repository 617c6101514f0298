#pragma once

#include "ops/kernels/dropout.h"

namespace ckpt::kernels {

/// Queries and keys meet in square tiles of this size.
inline constexpr int kAttentionTile = 64;

/// A bias table runs this far past the distance at which it stops changing. Any tile can then be moved to lie
/// inside the table without changing its biases, and no element needs a bounds check.
inline constexpr int kBiasMargin = 2 * (kAttentionTile - 1);

/// The table lives in shared memory.
inline constexpr int kLongestBiasReach = 1024;

/// [tokens, heads, head size] with rows `stride` elements apart, so that it can be a slice of a merged projection.
struct HeadRows {
  Bf16* data;
  int stride;
};

/// softmax(scale * query . key + bias[key position - query position]) with dropout, times value, for every head of
/// every packed sequence.
struct AttentionForward {
  HeadRows query, key, value, out;
  float* log_sums;               ///< [heads, query tokens]: log2 of each softmax's denominator.
  const int32_t* query_offsets;  ///< [sequences + 1]
  const int32_t* key_offsets;
  const float* bias;  ///< Optional [heads, 2 * bias_reach + 1], by distance from -bias_reach up.
  int bias_reach;
  int sequences, heads;
  int heads_per_key;  ///< Neighbouring query heads that share a key and value head. With a bias it must be 1.
  int head_size, query_tokens, longest_query, longest_key;
  bool causal;
  float scale;
  Dropout dropout;
  bool portable;  ///< Use the sm_80 instructions on a Hopper card too, so that one card can test both.
};

struct AttentionBackward {
  AttentionForward forward;
  HeadRows out_gradient, query_gradient, key_gradient, value_gradient;
  float* row_dots;  ///< Scratch [heads, query tokens]: out . out_gradient
  /// Optional [sequences, query tiles of the longest sequence, heads, 2 * bias_reach + 1], zeroed. Its sum over the
  /// first two axes is the bias gradient, up to moves between the equal entries at either end of the table.
  float* bias_gradient_parts;
};

void launch(const AttentionForward& args, GpuStream stream);
void launch(const AttentionBackward& args, GpuStream stream);

}  // namespace ckpt::kernels
