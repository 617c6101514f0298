#pragma once

#include <array>

#include "engine/gradient_chain.h"

namespace ckpt {

/// Carries each block's gradients from where the backward pass writes them to the shards that own them.
///
/// Every rank sends every other its slice, and the owner adds the slices in fp32 in the order of the micro-batches.
/// A single rank adds in the same way, and so does the GradientChain that takes over between large machines, which is
/// why the number of ranks changes no bit. A block's slices travel while the block before it computes, so gradients
/// are double-buffered: blocks write to two *banks* in turn.
class GradientReducer {
 public:
  /// Unless a step `accumulates` several micro-batches, there is nothing to add and gradients keep their type.
  GradientReducer(const FlatLayout& layout, Collectives& ranks, StateMemory& memory, at::ScalarType type,
                  bool accumulates, bool offloaded);

  /// By trainable group: where one micro-batch's gradients are written, and this rank's part of the step's.
  const at::Tensor& written(size_t group) const { return buffers_[group].written; }
  const at::Tensor& shard(size_t group) const { return buffers_[group].shard; }

  void begin_round(Round round);
  void before_writing(size_t group);
  void after_writing(size_t group);
  void end_round();

  /// After the last round: the whole model's norm, as an fp32 scalar on the device.
  at::Tensor norm();

 private:
  struct Buffers {
    at::Tensor written, shard;
    size_t bank = 0;
  };
  /// Where an offloaded shard is while slices are added to it.
  struct Stage {
    at::Tensor sums;
    Pending upload, download;
  };

  /// Where the group's sums are while they are added to.
  at::Tensor sums_of(size_t group) const;
  void land();
  void note_squares(size_t group, const at::Tensor& sums);

  const FlatLayout& layout_;
  Collectives& ranks_;
  bool accumulates_, offloaded_;
  bool travels_;  ///< To another rank or to the host.
  CopyStream up_, down_;
  std::vector<Buffers> buffers_;
  at::Tensor received_;
  std::optional<GradientChain> chain_;
  std::array<Stage, 2> stages_;
  at::Tensor squares_;  ///< For every chunk of the model; zero for those of other ranks.
  Round round_;
  std::optional<size_t> in_flight_;
  Pending exchange_;
};

}  // namespace ckpt
