#pragma once

#include <cstdint>

namespace ckpt {

/// The parts of a parameter's state. Outside the ParameterStore, each is fp32. All but the gradient outlive a step.
enum class StatePart : uint8_t { kWeights, kFirstMoment, kSecondMoment, kGradient };

/// Consecutive elements, in row-major order.
struct ElementRange {
  int64_t first = 0, count = 0;
};

/// Bytes of lasting state in one kind of memory.
struct StateBytes {
  int64_t weights = 0;
  int64_t gradients = 0;
  int64_t optimizer = 0;  ///< The moments, and the low halves of bf16 weights' masters.

  int64_t total() const { return weights + gradients + optimizer; }
};

}  // namespace ckpt
