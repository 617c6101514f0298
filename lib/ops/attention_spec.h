#pragma once

#include <cstdint>

namespace ckpt::ops {

/// Which keys a query sees, and how it scores them. A layer holds one, and the kernels, the twin and attention over
/// a KV cache all read that same one.
struct AttentionSpec {
  int64_t heads;
  int64_t key_heads;  ///< A divisor of `heads`.
  bool causal;        ///< Whether a query sees only the keys up to its own position.
  double scale;       ///< Of each product of a query and a key, before any bias.
  double dropout_rate;
  bool portable = false;  ///< See kernels::AttentionForward.
};

}  // namespace ckpt::ops
