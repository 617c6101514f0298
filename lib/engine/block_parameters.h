#pragma once

#include <span>

#include "engine/block_schedule.h"
#include "ops/tape.h"

namespace ckpt {

/// Parameters as the executor sees them, wherever they really live.
class BlockParameters {
 public:
  virtual ~BlockParameters() = default;

  /// By ParameterId. The tensors never change, but hold a block's weights only from its `fetch` to the next. `round`
  /// counts from 0 in each wave, here and below.
  virtual std::span<const ops::Weight> weights_in(size_t round) const = 0;

  /// Readies the weights for the first of these visits, and starts on those that come next.
  virtual void fetch(std::span<const Visit> upcoming) = 0;

  /// A block's gradients are written between these two.
  virtual void begin_backward(BlockId block, size_t round) = 0;
  virtual void end_backward(BlockId block, size_t round) = 0;
};

}  // namespace ckpt
