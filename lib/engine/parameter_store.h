#pragma once

#include "engine/block_parameters.h"
#include "engine/gradient_reducer.h"
#include "engine/optimizer_state.h"
#include "engine/shard.h"
#include "engine/weight_gatherer.h"

namespace ckpt {

struct StoreOptions {
  at::ScalarType compute_type;
  std::vector<bool> trainable;  ///< By ParameterId, as is the next.
  std::vector<bool> held = {};  ///< Empty for all.
  OptimizerState optimizer = {};
  bool accumulates = false;  ///< Whether a step may have several micro-batches.
  Offload offload = Offload::kNone;
  bool keep_gathered = true;
  int64_t wave_rounds = 1;  ///< The most.
  DiskPlacement disk = {};  ///< Under Offload::kDisk.
};

/// Owns this rank's share of the weights, gradients and optimizer state. All of it is allocated up front, in the same
/// way for a fresh run and a resumed one, and then filled in place.
///
/// In bf16, a trainable parameter takes 6 bytes besides its optimizer's state: value 2, master remainder 2, gradient 2.
/// When micro-batches accumulate, the gradient takes 4. A frozen parameter takes its value alone, and
/// a quantised one 9/16 of a byte.
class ParameterStore final : public BlockParameters {
 public:
  /// The model and the ranks must outlive it.
  ParameterStore(const Model& model, Collectives& ranks, StoreOptions options);

  const Model& model() const { return model_; }
  const FlatLayout& layout() const { return layout_; }
  Collectives& ranks() const { return ranks_; }
  c10::Device device() const { return memory_.device(); }
  const StateMemory& memory() const { return memory_; }
  at::ScalarType compute_type() const { return options_.compute_type; }
  bool all_resident() const { return gatherer_.all_resident(); }

  std::span<const ops::Weight> weights() const { return weights_.front(); }
  std::span<const ops::Weight> weights_in(size_t round) const override { return weights_.at(round); }
  void fetch(std::span<const Visit> upcoming) override { gatherer_.fetch(upcoming); }
  void begin_backward(BlockId block, size_t round) override;

  /// Rounds the fp32 sums of the block's tables once to the compute type, and sends its gradients on their way.
  void end_backward(BlockId block, size_t round) override;

  /// Call around each wave, and after the last for the gradient norm.
  void begin_wave(std::vector<Round> rounds);
  void end_wave() { reducer_.end_wave(); }
  at::Tensor gradient_norm() { return reducer_.norm(); }

  /// By group.
  const std::vector<Shard>& shards() const { return shards_; }

  /// A flat view of a trainable parameter's replicated state number `index`, in `shards()` or a copy of them.
  at::Tensor replicated(const std::vector<Shard>& in, ParameterId id, size_t index) const;

  /// Call when the trainable weights have changed.
  void note_update() { gatherer_.expire(); }

  /// The elements of a parameter that `write` and `read` can reach on this rank. They reach all of
  /// its replicated state.
  ElementRange owned(ParameterId id) const { return layout_.owned_by(ranks_.rank(), id, model_.parameters[id]); }

  /// Before the first fetch, or for trainable weights followed by `note_update`. Several threads may write at once. A
  /// quantised parameter takes pieces of whole NF4 blocks, in the order of `allocated_shape`.
  void write(ParameterId id, StatePart part, int64_t first, std::span<const float> piece);

  /// Fills the weights that this store holds of a block which `source` has just fetched. This one has a single rank
  /// and is all resident.
  void copy_block(BlockId block, const ParameterStore& source);

  /// From `shards()`, or from a copy of them. Trainable weights are the exact fp32 masters. Nothing is allocated on
  /// the device.
  void read(const std::vector<Shard>& from, ParameterId id, StatePart part, int64_t first,
            std::span<float> piece) const;

 private:
  struct TableGradient {
    /// fp32, over all uses in a micro-batch. The uses of a lent table by the rounds of a wave interleave, so it has a
    /// sum for each round. Any other has one.
    std::vector<at::Tensor> sums;
    at::Tensor rounded;  ///< Its place in the flat gradients; the same tensor if that is fp32 and its own.
  };

  /// Places each parameter's replicated state, and returns its elements by group.
  std::vector<int64_t> place_replicated();
  Shard allocate_shard(size_t group, int64_t replicated_elements);
  void bind(ParameterId id);
  std::optional<size_t> trainable_group(BlockId block) const;

  /// What `store_floats` and `load_floats` take.
  struct Piece {
    StateBuffer values, remainders;
  };
  Piece piece_of(const std::vector<Shard>& shards, ParameterId id, StatePart part, int64_t first, size_t count) const;

  const Model& model_;
  Collectives& ranks_;
  StoreOptions options_;
  FlatLayout layout_;
  StateMemory memory_;
  WeightGatherer gatherer_;
  GradientReducer reducer_;
  std::vector<std::vector<ElementRange>> replicated_;  ///< By ParameterId and index: its place in Shard::replicated.
  std::vector<Shard> shards_;
  std::vector<std::vector<ops::Weight>> weights_;   ///< By round of a wave.
  std::vector<std::vector<TableGradient>> tables_;  ///< By block.
  std::vector<Round> wave_;
};

}  // namespace ckpt
