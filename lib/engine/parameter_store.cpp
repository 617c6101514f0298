#include "engine/parameter_store.h"

#include <ATen/ATen.h>

namespace ckpt {
namespace {

using kernels::round_up;

/// With any other row count, a head's products run on slower kernels.
constexpr int64_t kTableRowMultiple = 64;

std::vector<int64_t> allocated_shape(const Parameter& parameter) {
  std::vector<int64_t> shape = parameter.tensor.shape;
  if (parameter.role == Role::kTable) shape[0] = round_up(shape[0], kTableRowMultiple);
  return shape;
}

at::Tensor view_of(const at::Tensor& flat, int64_t offset, const Parameter& parameter) {
  const std::vector<int64_t> shape = allocated_shape(parameter);
  return flat.narrow(0, offset, c10::multiply_integers(shape)).view(shape);
}

at::Tensor host_tensor(std::span<const float> piece) {
  return at::from_blob(const_cast<float*>(piece.data()), {std::ssize(piece)}, at::kFloat);
}

auto moment_buffer(StatePart part) {
  return part == StatePart::kFirstMoment ? &ops::FlatState::first_moments : &ops::FlatState::second_moments;
}

}  // namespace

ParameterStore::ParameterStore(const Model& model, StoreOptions options)
    : options_(std::move(options)),
      placements_(model.parameters.size()),
      weights_(model.parameters.size()),
      blocks_(model.blocks.size()) {
  std::vector<std::pair<int64_t, int64_t>> sizes;
  int64_t largest = 0;
  for (BlockId block = 0; block < blocks_.size(); ++block) {
    largest = std::max(largest, sizes.emplace_back(lay_out(model, block, true)).second);
  }
  const at::Tensor shared_gradients = options_.accumulates ? zeros(largest, options_.compute_type) : at::Tensor();
  std::vector<at::Tensor> frozen;
  for (BlockId block = 0; block < blocks_.size(); ++block) {
    if (sizes[block].second > 0) allocate_state(block, sizes[block].first, sizes[block].second, shared_gradients);
    frozen.push_back(zeros(lay_out(model, block, false).second, options_.compute_type));
  }
  for (ParameterId id = 0; id < weights_.size(); ++id) {
    const Parameter& parameter = model.parameters[id];
    if (options_.trainable[id]) {
      bind_trainable(id, parameter);
    } else {
      weights_[id].value = view_of(frozen[parameter.owner], placements_[id].offset, parameter);
    }
  }
}

std::pair<int64_t, int64_t> ParameterStore::lay_out(const Model& model, BlockId block, bool trainable) {
  int64_t elements = 0;
  const auto place_all = [&](bool decaying) {
    for (ParameterId id = 0; id < placements_.size(); ++id) {
      const Parameter& parameter = model.parameters[id];
      if (parameter.owner != block || options_.trainable[id] != trainable) continue;
      if ((parameter.role != Role::kVector) != decaying) continue;
      placements_[id] = {block, elements};
      elements += round_up(c10::multiply_integers(allocated_shape(parameter)), kernels::kVectorWidth);
    }
    return elements;
  };
  const int64_t decaying = place_all(true);
  return {decaying, round_up(place_all(false), kernels::kChunkElements)};
}

void ParameterStore::allocate_state(BlockId block, int64_t decaying, int64_t elements,
                                    const at::Tensor& shared_gradients) {
  const at::ScalarType type = options_.compute_type;
  blocks_[block].state = states_.size();
  states_.push_back({.values = zeros(elements, type),
                     .remainders = type == at::kBFloat16 ? zeros(elements, at::kShort) : at::Tensor(),
                     .gradients = zeros(elements, options_.accumulates ? at::kFloat : type),
                     .first_moments = zeros(elements, at::kFloat),
                     .second_moments = zeros(elements, at::kFloat),
                     .decaying_elements = decaying});
  blocks_[block].micro_batch_gradients =
      options_.accumulates ? shared_gradients.narrow(0, 0, elements) : states_.back().gradients;
}

void ParameterStore::bind_trainable(ParameterId id, const Parameter& parameter) {
  BlockBuffers& block = blocks_[parameter.owner];
  ops::Weight& weight = weights_[id];
  weight.value = view_of(states_[block.state.value()].values, placements_[id].offset, parameter);
  weight.gradient = view_of(block.micro_batch_gradients, placements_[id].offset, parameter);
  if (parameter.role != Role::kTable) return;
  const at::Tensor rounded = weight.gradient;
  if (options_.accumulates || options_.compute_type != at::kFloat)
    weight.gradient = at::empty_like(rounded, at::kFloat);
  block.tables.push_back({weight.gradient, rounded});
}

at::Tensor ParameterStore::zeros(int64_t elements, at::ScalarType type) const {
  return at::zeros({elements}, at::TensorOptions(type).device(options_.device));
}

at::Tensor ParameterStore::piece_of(const at::Tensor ops::FlatState::* buffer, ParameterId id, int64_t first,
                                    size_t count) const {
  const at::Tensor& flat = states_[blocks_[placements_[id].block].state.value()].*buffer;
  return flat.narrow(0, placements_[id].offset + first, static_cast<int64_t>(count));
}

void ParameterStore::write(ParameterId id, StatePart part, int64_t first, std::span<const float> piece) {
  if (part != StatePart::kWeights) {
    piece_of(moment_buffer(part), id, first, piece.size()).copy_(host_tensor(piece));
    return;
  }
  const at::Tensor values = weights_[id].value.view(-1).narrow(0, first, std::ssize(piece));
  if (options_.compute_type == at::kFloat) {
    values.copy_(host_tensor(piece));
    return;
  }
  ops::split_masters(
      host_tensor(piece).to(device()), values,
      options_.trainable[id] ? piece_of(&ops::FlatState::remainders, id, first, piece.size()) : at::Tensor());
}

void ParameterStore::read(ParameterId id, StatePart part, int64_t first, std::span<float> piece) const {
  const auto of = [&](const at::Tensor ops::FlatState::* buffer) { return piece_of(buffer, id, first, piece.size()); };
  if (part != StatePart::kWeights) {
    host_tensor(piece).copy_(of(moment_buffer(part)));
  } else if (options_.compute_type == at::kFloat) {
    host_tensor(piece).copy_(of(&ops::FlatState::values));
  } else {
    host_tensor(piece).copy_(ops::join_masters(of(&ops::FlatState::values), of(&ops::FlatState::remainders)));
  }
}

void ParameterStore::begin_micro_batch() {
  for (const BlockBuffers& block : blocks_) {
    for (const TableGradient& table : block.tables) table.sum.zero_();
  }
}

void ParameterStore::begin_backward(BlockId block) {
  // The last block left its gradients where this one has padding.
  if (options_.accumulates && blocks_[block].state) blocks_[block].micro_batch_gradients.zero_();
}

void ParameterStore::end_backward(BlockId block, bool first_micro_batch) {
  const BlockBuffers& buffers = blocks_[block];
  for (const TableGradient& table : buffers.tables) table.rounded.copy_(table.sum);
  if (!options_.accumulates || !buffers.state) return;
  const at::Tensor& sums = states_[*buffers.state].gradients;
  first_micro_batch ? sums.copy_(buffers.micro_batch_gradients) : sums.add_(buffers.micro_batch_gradients);
}

}  // namespace ckpt
