#pragma once

namespace ckpt {

/// The micro-batches that the ranks run at the same time: number `N * round + r` on rank r.
///
/// A *wave* is one or more consecutive rounds that each go through a block before any goes on to the next, so that the
/// block's weights and offloaded gradients move once for all of them.
struct Round {
  int micro_batches = 1;  ///< Ranks from this one on stand by.
  bool first = true;      ///< Of the step.
  bool last = true;
  bool opens_wave = true;
  bool closes_wave = true;
};

}  // namespace ckpt
