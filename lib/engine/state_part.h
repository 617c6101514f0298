#pragma once

#include <cstddef>
#include <cstdint>

namespace ckpt {

/// A part of a parameter's state. Outside the ParameterStore, each is fp32. All but the gradient outlive a step.
struct StatePart {
  enum class Kind : uint8_t { kWeights, kGradient, kSharded, kReplicated };

  Kind kind;
  size_t index = 0;  ///< For the last two kinds: in that list of the OptimizerState.

  static StatePart weights() { return {Kind::kWeights}; }
  static StatePart gradient() { return {Kind::kGradient}; }
};

/// The prefix of the weights' names in a checkpoint.
inline constexpr const char* kWeightsName = "weights";

/// Consecutive elements, in row-major order.
struct ElementRange {
  int64_t first = 0, count = 0;
};

/// Bytes of lasting state in one kind of memory.
struct StateBytes {
  int64_t weights = 0;
  int64_t gradients = 0;
  int64_t optimizer = 0;  ///< Its own state, and the low 16 bits of the fp32 masters of bf16 weights.

  int64_t total() const { return weights + gradients + optimizer; }
};

}  // namespace ckpt
