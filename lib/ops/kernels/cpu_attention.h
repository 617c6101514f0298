#pragma once

#include <span>

#include "ops/kernels/dropout.h"
#include "ops/kernels/window.h"

// Attention in fp32 on the CPU, for any head size. Beyond these arguments each thread holds a few tiles, whose size
// does not depend on the lengths. The order of every sum follows from a sequence's own lengths, so neither the number
// of threads nor the neighbouring sequences change a bit.

namespace ckpt::kernels {

/// A thread takes so many of a sequence's queries at a time.
inline constexpr int kCpuAttentionChunk = 256;

/// [tokens, heads, head size] with rows `stride` elements apart, so that it can be a slice of a merged projection.
struct FloatHeadRows {
  float* data;
  int64_t stride;
};

/// softmax(cap(scale * query . key) + bias[key position - query position]) with dropout, times value, for every head
/// of every packed sequence.
struct CpuAttentionForward {
  FloatHeadRows query, key, value, out;
  float* log_sums;                                      ///< [heads, query tokens]: log2 of each softmax's denominator.
  std::span<const int32_t> query_offsets, key_offsets;  ///< [sequences + 1]
  const float* bias;  ///< Optional [heads, 2 * bias_reach + 1], by distance from -bias_reach up; constant beyond.
  int bias_reach;
  int heads;
  int heads_per_key;  ///< Neighbouring query heads that share a key and value head.
  int head_size;
  Window visible;
  float scale;
  float soft_cap;  ///< 0 for none.
  Dropout dropout;
};

/// The forward pass's `out` and `log_sums` may be those of a softmax over more keys than these.
struct CpuAttentionBackward {
  CpuAttentionForward forward;
  FloatHeadRows out_gradient, query_gradient, key_gradient, value_gradient;
  float* row_dots;  ///< Scratch [heads, query tokens]: out . out_gradient
  /// Optional [chunks of queries in all sequences, heads, 2 * bias_reach + 1], zeroed. Its sum over the first axis is
  /// the bias gradient.
  float* bias_gradient_parts;
};

void run(const CpuAttentionForward& args);
void run(const CpuAttentionBackward& args);

}  // namespace ckpt::kernels
