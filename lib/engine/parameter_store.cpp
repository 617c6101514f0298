#include "engine/parameter_store.h"

#include <ATen/ATen.h>

#include "engine/float_pieces.h"

namespace ckpt {
namespace {

at::Tensor view_of(const at::Tensor& flat, int64_t offset, const Parameter& parameter) {
  const std::vector<int64_t> shape = allocated_shape(parameter);
  return flat.narrow(0, offset, c10::multiply_integers(shape)).view(shape);
}

}  // namespace

ParameterStore::ParameterStore(const Model& model, Collectives& ranks, StoreOptions options)
    : model_(model),
      ranks_(ranks),
      options_(std::move(options)),
      layout_(model, options_.trainable,
              options_.held.empty() ? std::vector(model.parameters.size(), true) : options_.held, ranks.size()),
      memory_{ranks.device()},
      gatherer_(layout_, ranks, memory_, options_.compute_type, options_.keep_gathered,
                options_.offload == Offload::kAll),
      reducer_(layout_, ranks, memory_, options_.compute_type, options_.accumulates, options_.offload == Offload::kAll),
      weights_(model.parameters.size()),
      tables_(model.blocks.size()) {
  for (const int64_t elements : place_replicated()) shards_.push_back(allocate_shard(shards_.size(), elements));
  for (ParameterId id = 0; id < weights_.size(); ++id) {
    if (layout_.placements[id]) bind(id);
  }
}

std::vector<int64_t> ParameterStore::place_replicated() {
  std::vector<int64_t> elements(layout_.groups.size());
  replicated_.resize(model_.parameters.size());
  for (ParameterId id = 0; id < replicated_.size(); ++id) {
    if (!options_.trainable[id]) continue;
    int64_t& end = elements[layout_.placements[id].value().group];
    for (const OptimizerState::Replicated& state : options_.optimizer.replicated) {
      replicated_[id].push_back({end, c10::multiply_integers(state.shape(model_.parameters[id].tensor))});
      end += replicated_[id].back().count;
    }
  }
  return elements;
}

Shard ParameterStore::allocate_shard(size_t group, int64_t replicated_elements) {
  const FlatGroup& flat = layout_.groups[group];
  const ElementRange range = flat.owned_by(ranks_.rank());
  Shard shard{.group = group, .first_element = range.first};
  shard.values = {gatherer_.shard(group).narrow(0, 0, range.count), gatherer_.shard_is_on_host(group)};
  if (!flat.trainable) return shard;

  shard.gradients = {reducer_.shard(group), options_.offload == Offload::kAll};
  const auto allocate = [&](at::ScalarType type) {
    const bool offloaded = options_.offload != Offload::kNone;
    return StateBuffer{memory_.zeros(&StateBytes::optimizer, range.count, type, offloaded), offloaded};
  };
  if (options_.compute_type == at::kBFloat16) shard.remainders = allocate(at::kShort);
  for (const OptimizerState::Sharded& state : options_.optimizer.sharded) {
    shard.sharded.push_back(allocate(state.type == StoredType::kBf16 ? at::kBFloat16 : at::kFloat));
  }
  if (replicated_elements > 0)
    shard.replicated = memory_.zeros(&StateBytes::optimizer, replicated_elements, at::kFloat);
  return shard;
}

void ParameterStore::bind(ParameterId id) {
  const Parameter& parameter = model_.parameters[id];
  const auto [group, offset] = *layout_.placements[id];
  ops::Weight& weight = weights_[id];
  weight.value = view_of(gatherer_.whole(group), offset, parameter);
  if (!options_.trainable[id]) return;
  weight.gradient = view_of(reducer_.written(group), offset, parameter);
  if (parameter.role != Role::kTable) return;
  const at::Tensor rounded = weight.gradient;
  if (options_.compute_type != at::kFloat || !reducer_.written(group).is_same(reducer_.shard(group))) {
    weight.gradient = memory_.zeros(&StateBytes::gradients, rounded.numel(), at::kFloat).view(rounded.sizes());
  }
  tables_[parameter.owner].push_back({weight.gradient, rounded});
}

std::optional<size_t> ParameterStore::trainable_group(BlockId block) const {
  const std::vector<size_t>& groups = layout_.groups_of_block[block];
  return !groups.empty() && layout_.groups[groups[0]].trainable ? std::optional(groups[0]) : std::nullopt;
}

void ParameterStore::begin_round(Round round) {
  reducer_.begin_round(round);
  for (const std::vector<TableGradient>& of_block : tables_) {
    for (const TableGradient& table : of_block) table.sum.zero_();
  }
}

void ParameterStore::begin_backward(BlockId block) {
  if (const std::optional<size_t> group = trainable_group(block)) reducer_.before_writing(*group);
}

void ParameterStore::end_backward(BlockId block) {
  for (const TableGradient& table : tables_[block]) table.rounded.copy_(table.sum);
  if (const std::optional<size_t> group = trainable_group(block)) reducer_.after_writing(*group);
}

at::Tensor ParameterStore::replicated(const std::vector<Shard>& in, ParameterId id, size_t index) const {
  const auto [first, count] = replicated_[id].at(index);
  return in[layout_.placements[id].value().group].replicated.narrow(0, first, count);
}

ParameterStore::Piece ParameterStore::piece_of(const std::vector<Shard>& shards, ParameterId id, StatePart part,
                                               int64_t first, size_t count) const {
  using enum StatePart::Kind;
  const auto length = static_cast<int64_t>(count);
  if (part.kind == kReplicated) return {replicated(shards, id, part.index).narrow(0, first, length), {}};
  const FlatLayout::Placement placement = layout_.placements[id].value();
  const Shard& shard = shards[placement.group];
  const int64_t start = placement.offset + first - shard.first_element;
  TORCH_INTERNAL_ASSERT(start >= 0, "elements of another rank");
  const auto of = [&](const StateBuffer& buffer) {
    return buffer.data.defined() ? buffer.data.narrow(0, start, length) : at::Tensor();
  };
  if (part.kind == kWeights) return {of(shard.values), of(shard.remainders)};
  return {of(part.kind == kGradient ? shard.gradients : shard.sharded.at(part.index)), {}};
}

void ParameterStore::write(ParameterId id, StatePart part, int64_t first, std::span<const float> piece) {
  const auto [values, remainders] = piece_of(shards_, id, part, first, piece.size());
  store_floats(piece, values, remainders);
}

void ParameterStore::read(const std::vector<Shard>& from, ParameterId id, StatePart part, int64_t first,
                          std::span<float> piece) const {
  const auto [values, remainders] = piece_of(from, id, part, first, piece.size());
  load_floats(values, remainders, piece);
}

}  // namespace ckpt
