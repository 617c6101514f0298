#pragma once

namespace ckpt {

/// The micro-batches that the ranks run at the same time: number `N * round + r` on rank r.
struct Round {
  int micro_batches = 1;  ///< Ranks from this one on stand by.
  bool first = true;      ///< Of the step.
  bool last = true;
};

}  // namespace ckpt
