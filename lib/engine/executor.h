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

/// This rank's micro-batch in one round. Without a batch it computes nothing, but takes its part in every exchange.
struct RoundInput {
  std::optional<DeviceBatch> batch = std::nullopt;
  Readout readout = {};
  RandomKey key = {};
};

/// Runs a BlockSchedule. It knows nothing of what the blocks compute, and never waits for the device.
class Executor {
 public:
  /// The model, the parameters and the activation offload, if there is one, must outlive it.
  Executor(const Model& model, BlockParameters& parameters, const RecomputePolicy& policy,
           ActivationOffload* offload = nullptr);

  /// For the linear layers in training. Evaluation goes without, as the exported model will.
  void train_in_fp8() { trains_in_fp8_ = true; }

  /// See ops::in_tiles.
  void use_tiles(int64_t tokens) { tile_tokens_ = tokens; }

  /// Called after each visit of each round.
  void note_progress(std::function<void()> note) { note_progress_ = std::move(note); }

  /// Called after each visit, once all the wave's rounds have made it.
  void observe(std::function<void(const Visit&)> observer) { observer_ = std::move(observer); }

  /// A wave's readouts, without dropout, on the device. That of a round without a batch is undefined.
  std::vector<at::Tensor> evaluate(std::span<const RoundInput> wave) { return walk(wave, false); }

  /// The same for a pass forward and backward.
  std::vector<at::Tensor> train(std::span<const RoundInput> wave) { return walk(wave, true); }

 private:
  class Walk;

  std::vector<at::Tensor> walk(std::span<const RoundInput> wave, bool training);

  const Model& model_;
  BlockParameters& parameters_;
  ActivationOffload* offload_;
  BlockSchedule schedule_;
  bool trains_in_fp8_ = false;
  int64_t tile_tokens_ = 0;
  std::function<void()> note_progress_ = [] {};
  std::function<void(const Visit&)> observer_;
};

}  // namespace ckpt
