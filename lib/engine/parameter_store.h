#pragma once

#include <span>
#include <vector>

#include "engine/state_part.h"
#include "models/model.h"
#include "ops/adamw.h"
#include "ops/tape.h"

namespace ckpt {

struct StoreOptions {
  c10::Device device;
  at::ScalarType compute_type;
  std::vector<bool> trainable;  ///< By ParameterId.
  bool accumulates = false;     ///< Whether a step may have several micro-batches.
};

/// Owns every weight, gradient and moment, in flat buffers by block. All of it is allocated up front, in the same
/// way for a fresh run and a resumed one, and then filled in place.
///
/// In bf16, a trainable parameter takes 14 bytes: value 2, master remainder 2, gradient 2, moments 8. When
/// micro-batches accumulate, the gradient takes 4, and blocks take turns with one buffer for the micro-batch's own.
/// A frozen parameter takes its value alone.
class ParameterStore {
 public:
  ParameterStore(const Model& model, StoreOptions options);

  c10::Device device() const { return options_.device; }

  /// By ParameterId. A table has zero rows appended, up to a count that suits matrix products.
  std::span<const ops::Weight> weights() const { return weights_; }

  /// Of the blocks that own something trainable, in order.
  const std::vector<ops::FlatState>& flat_states() const { return states_; }

  void write(ParameterId id, StatePart part, int64_t first, std::span<const float> piece);

  /// For trainable parameters. Weights are the exact fp32 masters.
  void read(ParameterId id, StatePart part, int64_t first, std::span<float> piece) const;

  /// Clears the tables' gradient sums. Call before each micro-batch's forward pass.
  void begin_micro_batch();

  /// Call around each block's backward pass. The end rounds the sums of the block's tables once to the compute type,
  /// and adds the block's gradients in fp32 to those of the step's earlier micro-batches.
  void begin_backward(BlockId block);
  void end_backward(BlockId block, bool first_micro_batch);

 private:
  struct Placement {
    BlockId block = 0;
    int64_t offset = 0;  ///< In its block's flat buffers, if it is trainable.
  };

  struct TableGradient {
    at::Tensor sum;      ///< fp32, over all uses in the micro-batch.
    at::Tensor rounded;  ///< Its place in the flat gradients; the same tensor in fp32 training without accumulation.
  };

  struct BlockBuffers {
    std::optional<size_t> state;  ///< In `states_`.
    at::Tensor micro_batch_gradients;
    std::vector<TableGradient> tables;
  };

  /// Assigns offsets to a block's trainable or frozen parameters. Returns how many elements decay, and the total.
  std::pair<int64_t, int64_t> lay_out(const Model& model, BlockId block, bool trainable);
  void allocate_state(BlockId block, int64_t decaying, int64_t elements, const at::Tensor& shared_gradients);
  void bind_trainable(ParameterId id, const Parameter& parameter);
  at::Tensor piece_of(const at::Tensor ops::FlatState::* buffer, ParameterId id, int64_t first, size_t count) const;
  at::Tensor zeros(int64_t elements, at::ScalarType type) const;

  StoreOptions options_;
  std::vector<Placement> placements_;
  std::vector<ops::Weight> weights_;
  std::vector<BlockBuffers> blocks_;
  std::vector<ops::FlatState> states_;
};

}  // namespace ckpt
