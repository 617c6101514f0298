#pragma once

#include <cstdint>

#include "ops/kernels/window.h"

namespace ckpt::ops {

using kernels::Window;

/// Which keys a query sees, and how it scores them. A layer holds one, and the kernels, the twin and attention over
/// a KV cache all read that same one.
struct AttentionSpec {
  int64_t heads;
  int64_t key_heads;  ///< A divisor of `heads`.
  bool causal;        ///< Whether a query sees only the keys up to its own position.
  double scale;       ///< Of each product of a query and a key, before any bias.
  double dropout_rate;
  bool portable = false;  ///< See kernels::AttentionForward.
  Window window = {};     ///< Only for attention within one sequence.
  double soft_cap = 0;    ///< Unless it is 0, a scaled score s becomes soft_cap * tanh(s / soft_cap). Not with a bias.

  /// The window and causality together.
  Window visible() const { return {window.before, causal ? 0 : window.after}; }

  /// The same scores, with all keys visible.
  AttentionSpec unmasked() const {
    AttentionSpec spec = *this;
    spec.causal = false;
    spec.window = {};
    return spec;
  }
};

}  // namespace ckpt::ops
