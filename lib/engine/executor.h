#pragma once

#include <functional>

#include "base/random.h"
#include "engine/activation_offload.h"
#include "engine/block_parameters.h"
#include "models/block_call.h"

namespace ckpt {

/// Turns the model's final hidden states into a batch's result, such as its loss. It runs as part of the last block,
/// whose call also gives it the head, and its backward step needs no gradient from outside.
using Readout = std::function<ops::Value(const BlockCall&, const ops::Value& hidden)>;

/// Runs a BlockSchedule. It knows nothing of what the blocks compute, and never waits for the device.
class Executor {
 public:
  /// The model, the parameters and the activation offload, if there is one, must outlive it.
  Executor(const Model& model, BlockParameters& parameters, const RecomputePolicy& policy,
           ActivationOffload* offload = nullptr);

  /// For the linear layers in training. Evaluation goes without, as the exported model will.
  void train_in_fp8() { trains_in_fp8_ = true; }

  /// Called after each visit.
  void observe(std::function<void(const Visit&)> observer) { observer_ = std::move(observer); }

  /// The readout's result, without dropout, on the device.
  at::Tensor evaluate(const DeviceBatch& batch, const Readout& readout) { return walk(&batch, readout, {}, false); }

  /// One micro-batch forward and backward.
  at::Tensor train(const DeviceBatch& batch, const Readout& readout, RandomKey key) {
    return walk(&batch, readout, key, true);
  }

  /// For a rank with no batch in this round: it computes nothing, but takes its part in every exchange.
  void stand_by(bool training) { walk(nullptr, {}, {}, training); }

 private:
  class Walk;

  at::Tensor walk(const DeviceBatch* batch, const Readout& readout, RandomKey key, bool training);

  const Model& model_;
  BlockParameters& parameters_;
  ActivationOffload* offload_;
  BlockSchedule schedule_;
  bool trains_in_fp8_ = false;
  std::function<void(const Visit&)> observer_;
};

}  // namespace ckpt
