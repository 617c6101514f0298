#pragma once

#include <cmath>

#include "ops/kernels/types.h"

namespace ckpt::kernels {

/// The GPU kernels spread a head over a warp. The plain one holds four pairs a lane and has no soft cap, and the
/// general one holds eight.
inline constexpr int kWidestPlainCachedHead = 256;
inline constexpr int kWidestCachedHead = 512;

/// One query a row attends to a list of cache slots. Beams list the slots that they have in common, so nothing is
/// copied when they branch or are reordered.
template <typename Element>
struct CachedAttention {
  const Element* queries;  ///< [rows, query_stride], with the heads in the first columns.
  const Element* cache;    ///< [slots, 2, key_heads, head_size]: a key, then a value.
  const int32_t* slots;    ///< [rows, list_stride]
  const int32_t* lengths;  ///< [rows]
  const float* bias;       ///< As in AttentionForward.
  Element* out;            ///< [rows, heads, head_size]
  int rows, query_stride, list_stride, bias_reach, heads, key_heads, head_size;
  float scale;
  float soft_cap;  ///< 0 for none.

  bool is_plain() const { return soft_cap == 0 && head_size <= kWidestPlainCachedHead; }

  CKPT_HOST_DEVICE const Element* query(int row, int head) const {
    return queries + int64_t{row} * query_stride + head * head_size;
  }

  CKPT_HOST_DEVICE const Element* key(int row, int head, int index) const {
    return cache + (int64_t{slots[int64_t{row} * list_stride + index]} * 2 * key_heads + head / (heads / key_heads)) *
                       head_size;
  }

  CKPT_HOST_DEVICE int key_to_value() const { return key_heads * head_size; }

  /// `age` is 0 for a row's last key.
  CKPT_HOST_DEVICE float score(float dot, int head, int age) const {
    if (bias == nullptr) return dot * scale;
    return dot * scale + bias[head * (2 * bias_reach + 1) + (age < bias_reach ? bias_reach - age : 0)];
  }

  CKPT_HOST_DEVICE float capped(float value) const {
    return soft_cap == 0 ? value : soft_cap * tanhf(value / soft_cap);
  }
};

void run(const CachedAttention<float>& args);

void launch(const CachedAttention<Bf16>& args, GpuStream stream);

}  // namespace ckpt::kernels
