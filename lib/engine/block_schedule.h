#pragma once

#include <span>
#include <vector>

#include "engine/policy.h"
#include "models/model.h"

namespace ckpt {

/// What a block holds from its forward pass to its backward pass.
enum class Kept : uint8_t {
  kTape,        ///< All that its backward steps saved.
  kProducts,    ///< Its inputs, and the results of its matrix products and attention.
  kInputs,      ///< It is run again from them.
  kSideInputs,  ///< Inside a segment: its first input is made again from the segment's.
  kNothing,     ///< Nothing that trains has a part in its output.
};

struct BlockFacts {
  Kept kept = Kept::kNothing;
  int readers = 0;
  BlockId last_reader = 0;
  std::vector<ParameterId> overwritten = {};  ///< Its trainable parameters but for tables, whose gradients are sums.

  bool differentiable() const { return kept != Kept::kNothing; }
};

enum class Phase : uint8_t { kForward, kRebuild, kBackward };

struct Visit {
  BlockId block;
  Phase phase;
};

/// One micro-batch's walk over the blocks. It depends on no data, so every rank makes the same.
///
/// Which gradients are needed follows from which parameters train, never from flags on tensors, so token ids or
/// frozen embeddings at the start cannot cut the backward pass short.
struct BlockSchedule {
  BlockSchedule(const Model& model, const std::vector<bool>& trainable, const RecomputePolicy& policy);

  /// Starts with a forward visit to each block, which is all that an evaluation needs.
  std::span<const Visit> visits(bool training) const {
    return std::span(all_visits).first(training ? all_visits.size() : facts.size());
  }

  std::vector<BlockFacts> facts;
  std::vector<Visit> all_visits;
};

}  // namespace ckpt
