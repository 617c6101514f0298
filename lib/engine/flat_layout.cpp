#include "engine/flat_layout.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/kernels/flat_buffers.h"
#include "ops/nf4.h"

namespace ckpt {

using kernels::kChunkElements;

std::vector<int64_t> allocated_shape(const Parameter& parameter) {
  constexpr int64_t kTableRowMultiple = 64;
  std::vector<int64_t> shape = parameter.tensor.shape;
  if (parameter.role == Role::kTable) shape[0] = round_up(shape[0], kTableRowMultiple);
  if (parameter.quantized == Quantized::kTransposed) std::swap(shape[0], shape[1]);
  return shape;
}

ElementRange FlatGroup::owned_by(int rank) const {
  const int64_t first = std::min(rank * shard, elements);
  return {first, std::min(shard, elements - first)};
}

int64_t FlatGroup::stored_length(int64_t count) const {
  return quantized ? ops::nf4_bytes(count) : count;
}

FlatLayout::FlatLayout(const Model& model, const std::vector<bool>& trainable, const std::vector<bool>& held, int ranks)
    : groups_of_block(model.blocks.size()), lends(model.blocks.size()), placements(model.parameters.size()) {
  std::vector<std::vector<ParameterId>> owned(model.blocks.size());
  for (ParameterId id = 0; id < placements.size(); ++id) {
    if (held[id]) owned[model.parameters[id].owner].push_back(id);
  }
  for (BlockId block = 0; block < owned.size(); ++block) {
    for (const ParameterId id : model.blocks[block].borrowed) {
      if (model.parameters[id].owner != block) lends[model.parameters[id].owner] = true;
    }
    std::ranges::stable_partition(owned[block],
                                  [&](ParameterId id) { return model.parameters[id].role != Role::kVector; });
    for (const auto& [trains, quantized] : {std::pair{true, false}, {false, false}, {false, true}}) {
      FlatGroup group{.block = block, .trainable = trains, .quantized = quantized, .first_chunk = trainable_chunks};
      int64_t end = 0;
      const auto skip_to = [&](int64_t next) {
        if (next > end) group.gaps.push_back({end, next - end});
        end = next;
      };
      for (const ParameterId id : owned[block]) {
        if (trainable[id] != trains || (model.parameters[id].quantized != Quantized::kNo) != quantized) continue;
        skip_to(round_up(end, quantized ? kernels::kNf4BlockElements : kernels::kVectorWidth));
        placements[id] = {groups.size(), end};
        end += TensorSpec{"", allocated_shape(model.parameters[id])}.elements();
        if (model.parameters[id].role != Role::kVector) group.decaying = end;
      }
      if (end == 0) continue;
      group.elements = round_up(end, kChunkElements);
      group.shard = round_up(ceil_div(group.elements, ranks), kChunkElements);
      skip_to(group.shard * ranks);
      if (trains) trainable_chunks += group.elements / kChunkElements;
      groups_of_block[block].push_back(groups.size());
      groups.push_back(std::move(group));
    }
  }
}

ElementRange FlatLayout::owned_by(int rank, ParameterId id, const Parameter& parameter) const {
  if (!placements[id]) return {};
  const ElementRange shard = groups[placements[id]->group].owned_by(rank);
  const auto within = [&](int64_t flat) {
    return std::clamp<int64_t>(flat - placements[id]->offset, 0, parameter.tensor.elements());
  };
  return {within(shard.first), within(shard.first + shard.count) - within(shard.first)};
}

}  // namespace ckpt
