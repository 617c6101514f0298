#pragma once

#include <vector>

#include "models/model.h"

namespace ckpt {

/// Which blocks a rank runs in generation. The ranks get consecutive stages with about equal shares of the weights.
/// A block with no inputs, such as an embedding or a position bias, runs wherever it is read.
struct Stage {
  Stage(const Model& model, int rank, int ranks);

  std::vector<int> rank_of;   ///< By block.
  std::vector<bool> runs;     ///< By block: on this rank.
  std::vector<bool> is_sent;  ///< By block: whether its output goes from `rank_of` to the others.
  std::vector<bool> holds;    ///< By ParameterId.
};

}  // namespace ckpt
