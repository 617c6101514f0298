#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/state_part.h"
#include "models/model.h"

namespace ckpt {

/// What an optimizer keeps for each trainable parameter from step to step. It starts as zeros. The store, offload,
/// snapshots, checkpoints and the plan all follow from this. A name is the prefix of its tensors in a checkpoint.
struct OptimizerState {
  /// One number for each element. It is sharded and offloaded like the parameter.
  struct Sharded {
    std::string name;
    StoredType type;  ///< fp32 or bf16
  };

  /// A small fp32 tensor, such as a sum for each row. Every rank holds all of it on its device.
  struct Replicated {
    std::string name;
    std::function<std::vector<int64_t>(const TensorSpec& parameter)> shape;
  };

  std::vector<Sharded> sharded = {};
  std::vector<Replicated> replicated = {};
};

/// One tensor of a checkpoint.
struct SavedTensor {
  TensorSpec spec;
  StoredType type;
  ParameterId parameter;
  StatePart part;
};

/// The weights of the trainable parameters, and then each kind of their optimizer's state.
std::vector<SavedTensor> saved_tensors(const Model& model, const std::vector<bool>& trainable,
                                       const OptimizerState& state);

}  // namespace ckpt
