#pragma once

#include "ops/kernels/attention.h"
#include "ops/kernels/window.h"

// Attention with a sliding window, a soft cap, or any head size that is a multiple of 8, but with no bias. The kernels
// of attention.h need fewer products, and take the cases that they cover.

namespace ckpt::kernels {

inline constexpr int kWidestFusedHead = 256;

struct ScoreRule {
  Window visible;  ///< In place of AttentionForward::causal.
  float soft_cap;  ///< 0 for none.
  /// In the backward pass: `out` and `log_sums` are those of a softmax over more keys than these.
  bool shares_softmax;
};

struct GeneralAttentionForward {
  AttentionForward pass;
  ScoreRule rule;
};

struct GeneralAttentionBackward {
  AttentionBackward pass;
  ScoreRule rule;
};

void launch(const GeneralAttentionForward& args, GpuStream stream);
void launch(const GeneralAttentionBackward& args, GpuStream stream);

}  // namespace ckpt::kernels
