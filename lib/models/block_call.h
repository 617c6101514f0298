#pragma once

#include <algorithm>
#include <span>

#include "models/device_batch.h"
#include "models/model.h"

namespace ckpt {

/// What one run of a block computes from. It hands out only what the block has declared, since nothing else need be
/// in memory.
class BlockCall {
 public:
  /// `inputs` is in the order of Block::inputs, and `weights` goes by ParameterId. All must outlive it.
  BlockCall(const Model& model, BlockId block, ops::Tape& on_tape, const DeviceBatch& of_batch,
            std::span<const ops::Value> inputs, std::span<const ops::Weight> weights)
      : tape(on_tape), batch(of_batch), model_(model), block_(block), inputs_(inputs), weights_(weights) {}

  /// Makes calls with the same weights and batch and no inputs, on any tape. It may outlive this call.
  auto maker_without_inputs() const {
    return [&model = model_, block = block_, &of_batch = batch, weights = weights_](ops::Tape& on_tape) {
      return BlockCall(model, block, on_tape, of_batch, {}, weights);
    };
  }

  /// The block's first input: in a layer, the residual stream.
  const ops::Value& stream() const { return output_of(model_.blocks[block_].inputs.at(0)); }

  const ops::Value& output_of(BlockId earlier) const {
    const std::vector<BlockId>& declared = model_.blocks[block_].inputs;
    const auto found = std::ranges::find(declared, earlier);
    TORCH_CHECK(found != declared.end(), "block ", block_, " reads block ", earlier, ", which is not among its inputs");
    return inputs_[found - declared.begin()];
  }

  const ops::Weight& weight(ParameterId id) const {
    const Parameter& parameter = model_.parameters[id];
    TORCH_CHECK(parameter.owner == block_ || std::ranges::count(model_.blocks[block_].borrowed, id) > 0, "block ",
                block_, " uses ", parameter.tensor.name, ", which it neither owns nor borrows");
    return weights_[id];
  }

  /// Empty for an absent one.
  ops::Weight optional_weight(std::optional<ParameterId> id) const { return id ? weight(*id) : ops::Weight{}; }

  ops::Tape& tape;
  const DeviceBatch& batch;

 private:
  const Model& model_;
  BlockId block_;
  std::span<const ops::Value> inputs_;
  std::span<const ops::Weight> weights_;
};

}  // namespace ckpt
