#pragma once

#include <array>

#include "engine/gradient_chain.h"

namespace ckpt {

/// Carries each block's gradients from where the backward pass writes them to the shards that own them.
///
/// Every rank sends every other its slice, and the owner adds the slices in fp32 in the order of the micro-batches.
/// A single rank adds in the same way, and so does the GradientChain that takes over between large machines, which is
/// why the number of ranks changes no bit. Gradients that travel do so while the next ones are computed, so they are
/// double-buffered: groups use two *banks* in turn.
class GradientReducer {
 public:
  struct Options {
    at::ScalarType type;
    bool accumulates;  ///< Unless a step has several micro-batches, nothing is added and gradients keep their type.
    bool offloaded;
    bool has_waves;  ///< Whether a wave may have several rounds.
  };

  GradientReducer(const FlatLayout& layout, Collectives& ranks, StateMemory& memory, const Options& options);

  /// By trainable group: where one micro-batch's gradients are written, and this rank's part of the step's.
  const at::Tensor& written(size_t group) const { return buffers_[group].written; }
  const StateBuffer& shard(size_t group) const { return buffers_[group].shard; }

  /// Whether those two are the same.
  bool writes_in_place() const { return ranks_.size() == 1 && !options_.accumulates && !options_.offloaded; }

  void begin_step();

  /// Each group gets the rounds of a wave in their order, with no other group between them.
  void before_writing(size_t group, Round round);
  void after_writing(size_t group, Round round);
  void end_wave();

  /// After the last round: the whole model's norm, as an fp32 scalar on the device.
  at::Tensor norm();

 private:
  struct Buffers {
    at::Tensor written;
    StateBuffer shard;
    size_t bank = 0;
  };
  /// Where an offloaded shard is while slices are added to it.
  struct Stage {
    at::Tensor sums;
    Pending upload, download;
  };
  struct Exchange {
    size_t group;
    Round round;
    Pending arrival;
  };

  /// Where the group's sums are while they are added to.
  at::Tensor sums_of(size_t group) const;
  void take_stage(size_t group, Round round);
  void start_exchange(size_t group, Round round);
  void finish_exchange();

  /// `slices` has the round's, each as long as a shard.
  void add(size_t group, Round round, const at::Tensor& slices);

  const FlatLayout& layout_;
  Collectives& ranks_;
  Options options_;
  CopyStream up_, down_;
  std::vector<Buffers> buffers_;
  /// In a wave, a group is written again while its last gradients travel. So all write to one bank, and this is the
  /// other, from which a copy is sent.
  at::Tensor outgoing_;
  at::Tensor received_;
  std::optional<GradientChain> chain_;
  std::array<Stage, 2> stages_;
  at::Tensor squares_;  ///< For every chunk of the model; zero for those of other ranks.
  std::optional<Exchange> in_flight_;
};

}  // namespace ckpt
