#pragma once

#include <vector>

#include "base/random.h"
#include "config/settings.h"
#include "engine/parameter_store.h"
#include "models/device_batch.h"

namespace ckpt {

/// Walks a model's blocks forward and then in reverse. Between the two it holds, for each block:
///
///   none       its tape, with all that the backward steps saved;
///   selective  its inputs, and the results of its matrix products and attention;
///   block      its inputs.
///
/// Which gradients are needed follows from which parameters train, never from flags on tensors, so token ids or
/// frozen embeddings at the start cannot cut the backward pass short. Nothing here waits for the device.
class Executor {
 public:
  /// The model and the store must outlive it.
  Executor(const Model& model, ParameterStore& store, Recompute recompute);

  /// The summed loss, without dropout, as a scalar on the device.
  at::Tensor evaluate(const DeviceBatch& batch) const;

  /// One micro-batch forward and backward. Its gradients start the step's in the store, or are added to them.
  at::Tensor train(const DeviceBatch& batch, RandomKey key, bool first_micro_batch);

 private:
  struct BlockFacts {
    bool differentiable = false;  ///< Whether anything that trains has a part in its output.
    int readers = 0;
    BlockId last_reader = 0;
  };
  struct BlockRun;

  /// Leaves in `runs` what the backward pass will need, and returns the loss.
  at::Tensor forward(const DeviceBatch& batch, RandomKey key, bool training, std::vector<BlockRun>& runs) const;
  void backward(const DeviceBatch& batch, RandomKey key, bool first_micro_batch, std::vector<BlockRun>& runs);

  /// Runs a block on a new tape, from the inputs in `run`.
  at::Tensor run_block(BlockId block, ops::Pass pass, const DeviceBatch& batch, RandomKey key, BlockRun& run) const;

  const Model& model_;
  ParameterStore& store_;
  Recompute recompute_;
  std::vector<BlockFacts> facts_;
};

}  // namespace ckpt
