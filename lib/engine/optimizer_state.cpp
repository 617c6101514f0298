#include "engine/optimizer_state.h"

namespace ckpt {

std::vector<SavedTensor> saved_tensors(const Model& model, const std::vector<bool>& trainable,
                                       const OptimizerState& state) {
  std::vector<SavedTensor> tensors;
  const auto add = [&](const std::string& name, StoredType type, StatePart part) {
    for (ParameterId id = 0; id < trainable.size(); ++id) {
      if (!trainable[id]) continue;
      const TensorSpec& parameter = model.parameters[id].tensor;
      const bool is_replicated = part.kind == StatePart::Kind::kReplicated;
      tensors.push_back({{name + '/' + parameter.name,
                          is_replicated ? state.replicated[part.index].shape(parameter) : parameter.shape},
                         type,
                         id,
                         part});
    }
  };
  add(kWeightsName, StoredType::kFp32, StatePart::weights());
  for (size_t index = 0; index < state.sharded.size(); ++index) {
    add(state.sharded[index].name, state.sharded[index].type, {StatePart::Kind::kSharded, index});
  }
  for (size_t index = 0; index < state.replicated.size(); ++index) {
    add(state.replicated[index].name, StoredType::kFp32, {StatePart::Kind::kReplicated, index});
  }
  return tensors;
}

}  // namespace ckpt
