#pragma once

#include <vector>

#include "engine/state_buffer.h"

namespace ckpt {

/// This rank's part of one FlatGroup, or a piece of that. All but `replicated` have the same whole number of chunks.
/// A frozen group has only values, which are the bytes of NF4 blocks if it is quantised.
struct Shard {
  size_t group = 0;
  int64_t first_element = 0;    ///< Where the buffers start in the group.
  StateBuffer values = {};      ///< What the model computes with: fp32, or bf16.
  StateBuffer remainders = {};  ///< int16, with bf16 values only. See kernels::SplitMaster.
  StateBuffer gradients = {};   ///< The step's: of the values' type, or fp32 when micro-batches are accumulated.
  std::vector<StateBuffer> sharded = {};  ///< As in OptimizerState.
  StateBuffer replicated = {};            ///< fp32 on the device: that of all the group's parameters, end to end.

  bool trainable() const { return gradients.defined(); }
  int64_t elements() const { return values.elements(); }

  /// The buffers that an update changes, but for `replicated`.
  std::vector<StateBuffer*> updated_buffers() {
    std::vector<StateBuffer*> buffers{&values};
    if (remainders.defined()) buffers.push_back(&remainders);
    for (StateBuffer& buffer : sharded) buffers.push_back(&buffer);
    return buffers;
  }
};

}  // namespace ckpt
