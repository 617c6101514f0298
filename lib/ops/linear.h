#pragma once

#include <vector>

#include "ops/low_rank.h"
#include "ops/tape.h"

namespace ckpt::ops {

struct Projection {
  /// Matrices [outputs, inputs] whose results stand side by side, such as query, key and value. They run as one
  /// product, with no copy if they are neighbours in their flat buffer.
  std::vector<Weight> matrices;
  std::vector<Weight> biases = {};  ///< None, or one for each matrix.
  bool transposed = false;          ///< The one matrix is [inputs, outputs], as GPT-2 stores it.
  std::vector<LowRank> adapters = {};
};

/// [tokens, inputs] to [tokens, outputs]
Value linear(Tape& tape, const Value& input, Projection projection);

}  // namespace ckpt::ops
