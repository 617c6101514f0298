#include "engine/parameter_store.h"

#include <ATen/ATen.h>

#include "engine/float_pieces.h"
#include "ops/nf4.h"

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
      memory_(ranks.device(), options_.offload == Offload::kDisk ? std::optional(options_.disk) : std::nullopt),
      gatherer_(layout_, ranks, memory_, options_.compute_type, options_.keep_gathered,
                offloads_weights(options_.offload)),
      reducer_(
          layout_, ranks, memory_,
          {options_.compute_type, options_.accumulates, offloads_weights(options_.offload), options_.wave_rounds > 1}),
      weights_(options_.wave_rounds, std::vector<ops::Weight>(model.parameters.size())),
      tables_(model.blocks.size()) {
  for (const int64_t elements : place_replicated()) shards_.push_back(allocate_shard(shards_.size(), elements));
  for (ParameterId id = 0; id < model.parameters.size(); ++id) {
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
  shard.values = gatherer_.shard(group).narrow(0, flat.stored_length(range.count));
  if (!flat.trainable) return shard;

  shard.gradients = reducer_.shard(group);
  const auto allocate = [&](at::ScalarType type) {
    return memory_.buffer(&StateBytes::optimizer, range.count, type, options_.offload != Offload::kNone);
  };
  if (options_.compute_type == at::kBFloat16) shard.remainders = allocate(at::kShort);
  for (const OptimizerState::Sharded& state : options_.optimizer.sharded) {
    shard.sharded.push_back(allocate(state.type == StoredType::kBf16 ? at::kBFloat16 : at::kFloat));
  }
  if (replicated_elements > 0)
    shard.replicated = memory_.buffer(&StateBytes::optimizer, replicated_elements, at::kFloat, /*offloaded=*/false);
  return shard;
}

void ParameterStore::bind(ParameterId id) {
  const Parameter& parameter = model_.parameters[id];
  const auto [group, offset] = *layout_.placements[id];
  ops::Weight weight{view_of(gatherer_.values(group), offset, parameter), {}};
  if (options_.trainable[id]) weight.gradient = view_of(reducer_.written(group), offset, parameter);
  for (std::vector<ops::Weight>& of_round : weights_) of_round[id] = weight;
  if (!options_.trainable[id] || parameter.role != Role::kTable) return;

  TableGradient& table = tables_[parameter.owner].emplace_back(TableGradient{{}, weight.gradient});
  const bool sums_in_place = options_.compute_type == at::kFloat && reducer_.writes_in_place();
  for (std::vector<ops::Weight>& of_round : weights_) {
    if (table.sums.empty() || layout_.lends[parameter.owner]) {
      const at::Tensor& like = table.rounded;
      table.sums.push_back(
          sums_in_place ? like : memory_.zeros(&StateBytes::gradients, like.numel(), at::kFloat).view(like.sizes()));
    }
    of_round[id].gradient = table.sums.back();
  }
}

std::optional<size_t> ParameterStore::trainable_group(BlockId block) const {
  const std::vector<size_t>& groups = layout_.groups_of_block[block];
  return !groups.empty() && layout_.groups[groups[0]].trainable ? std::optional(groups[0]) : std::nullopt;
}

void ParameterStore::begin_wave(std::vector<Round> rounds) {
  wave_ = std::move(rounds);
  if (wave_.front().first) reducer_.begin_step();
  for (const std::vector<TableGradient>& of_block : tables_) {
    for (const TableGradient& table : of_block) {
      for (const at::Tensor& sum : table.sums) sum.zero_();
    }
  }
}

void ParameterStore::begin_backward(BlockId block, size_t round) {
  if (const std::optional<size_t> group = trainable_group(block)) reducer_.before_writing(*group, wave_.at(round));
}

void ParameterStore::end_backward(BlockId block, size_t round) {
  for (const TableGradient& table : tables_[block]) {
    const bool is_shared = table.sums.size() == 1;
    const at::Tensor& sum = table.sums[is_shared ? 0 : round];
    table.rounded.copy_(sum);
    if (is_shared && !wave_.at(round).closes_wave) sum.zero_();
  }
  if (const std::optional<size_t> group = trainable_group(block)) reducer_.after_writing(*group, wave_.at(round));
}

void ParameterStore::copy_block(BlockId block, const ParameterStore& source) {
  for (ParameterId id = 0; id < model_.parameters.size(); ++id) {
    const Parameter& parameter = model_.parameters[id];
    if (parameter.owner != block || !layout_.placements[id]) continue;
    if (parameter.quantized == Quantized::kNo) {
      weights()[id].value.copy_(source.weights()[id].value);
      continue;
    }
    const auto blocks_in = [&](const ParameterStore& store) {
      const auto [group, offset] = store.layout_.placements[id].value();
      return store.gatherer_.whole(group).narrow(0, ops::nf4_bytes(offset),
                                                 ops::nf4_bytes(parameter.tensor.elements()));
    };
    blocks_in(*this).copy_(blocks_in(source));
  }
}

at::Tensor ParameterStore::replicated(const std::vector<Shard>& in, ParameterId id, size_t index) const {
  const auto [first, count] = replicated_[id].at(index);
  return in[layout_.placements[id].value().group].replicated.tensor().narrow(0, first, count);
}

ParameterStore::Piece ParameterStore::piece_of(const std::vector<Shard>& shards, ParameterId id, StatePart part,
                                               int64_t first, size_t count) const {
  using enum StatePart::Kind;
  const auto length = static_cast<int64_t>(count);
  if (part.kind == kReplicated) return {StateBuffer(replicated(shards, id, part.index)).narrow(first, length), {}};
  const FlatLayout::Placement placement = layout_.placements[id].value();
  const Shard& shard = shards[placement.group];
  const int64_t start = placement.offset + first - shard.first_element;
  TORCH_INTERNAL_ASSERT(start >= 0, "elements of another rank");
  const FlatGroup& flat = layout_.groups[placement.group];
  TORCH_INTERNAL_ASSERT(!flat.quantized || start % kernels::kNf4BlockElements == 0);
  const auto of = [&](const StateBuffer& buffer) {
    return buffer.narrow(flat.stored_length(start), flat.stored_length(length));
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
