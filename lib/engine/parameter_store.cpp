#include "engine/parameter_store.h"

#include <ATen/ATen.h>

#include "engine/float_pieces.h"

namespace ckpt {
namespace {

using ops::FlatState;

at::Tensor view_of(const at::Tensor& flat, int64_t offset, const Parameter& parameter) {
  const std::vector<int64_t> shape = allocated_shape(parameter);
  return flat.narrow(0, offset, c10::multiply_integers(shape)).view(shape);
}

ops::FlatBuffer buffer_of(StatePart part) {
  constexpr std::array kBuffers{&FlatState::values, &FlatState::first_moments, &FlatState::second_moments,
                                &FlatState::gradients};
  return kBuffers[static_cast<size_t>(part)];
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
  for (size_t group = 0; group < layout_.groups.size(); ++group) shards_.push_back(allocate_shard(group));
  for (ParameterId id = 0; id < weights_.size(); ++id) {
    if (layout_.placements[id]) bind(id);
  }
}

Shard ParameterStore::allocate_shard(size_t group) {
  const FlatGroup& flat = layout_.groups[group];
  const ElementRange range = flat.owned_by(ranks_.rank());
  Shard shard{flat.block, {}, {}};
  shard.state.values = gatherer_.shard(group).narrow(0, 0, range.count);
  shard.state.decaying_elements = flat.decaying;
  shard.state.first_element = range.first;
  if (gatherer_.shard_is_on_host(group)) shard.on_host.push_back(&FlatState::values);
  if (!flat.trainable) return shard;

  shard.state.gradients = reducer_.shard(group);
  if (options_.offload == Offload::kAll) shard.on_host.push_back(&FlatState::gradients);
  const auto allocate = [&](ops::FlatBuffer buffer, at::ScalarType type) {
    const bool offloaded = options_.offload != Offload::kNone;
    shard.state.*buffer = memory_.zeros(&StateBytes::optimizer, range.count, type, offloaded);
    if (offloaded) shard.on_host.push_back(buffer);
  };
  if (options_.compute_type == at::kBFloat16) allocate(&FlatState::remainders, at::kShort);
  allocate(&FlatState::first_moments, options_.moment_type);
  allocate(&FlatState::second_moments, options_.moment_type);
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

at::Tensor ParameterStore::piece_of(const std::vector<Shard>& shards, ops::FlatBuffer buffer, ParameterId id,
                                    int64_t first, size_t count) const {
  const auto [group, offset] = layout_.placements[id].value();
  const FlatState& state = shards[group].state;
  if (!(state.*buffer).defined()) return {};
  TORCH_INTERNAL_ASSERT(offset + first >= state.first_element, "elements of another rank");
  return (state.*buffer).narrow(0, offset + first - state.first_element, static_cast<int64_t>(count));
}

void ParameterStore::write(ParameterId id, StatePart part, int64_t first, std::span<const float> piece) {
  const auto of = [&](ops::FlatBuffer buffer) { return piece_of(shards_, buffer, id, first, piece.size()); };
  store_floats(piece, of(buffer_of(part)), part == StatePart::kWeights ? of(&FlatState::remainders) : at::Tensor());
}

void ParameterStore::read(const std::vector<Shard>& from, ParameterId id, StatePart part, int64_t first,
                          std::span<float> piece) const {
  const auto of = [&](ops::FlatBuffer buffer) { return piece_of(from, buffer, id, first, piece.size()); };
  load_floats(of(buffer_of(part)), part == StatePart::kWeights ? of(&FlatState::remainders) : at::Tensor(), piece);
}

}  // namespace ckpt
