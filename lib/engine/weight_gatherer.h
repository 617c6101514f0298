#pragma once

#include <array>

#include "comm/collectives.h"
#include "engine/block_schedule.h"
#include "engine/flat_layout.h"
#include "engine/state_memory.h"

namespace ckpt {

/// Holds this rank's shard of every weight, and brings a block's whole weights to the device when they are needed.
///
/// A *resident* block has a buffer of its own, of which the shard is a part, and is gathered at most once a step.
/// All others are double-buffered in two *banks*: while one block computes, the next is uploaded and gathered into the
/// other. A block always has the same bank, so the views that tapes hold are right again once it is fetched again.
///
/// Quantised groups are held and moved as NF4. All blocks share one buffer, into which each fetch widens its own.
class WeightGatherer {
 public:
  /// Without `keep_gathered`, only blocks that lend their tables are resident.
  WeightGatherer(const FlatLayout& layout, Collectives& ranks, StateMemory& memory, at::ScalarType type,
                 bool keep_gathered, bool offloaded);

  /// By group: all of it as it is stored, the same in the compute type, and this rank's part of the first.
  const at::Tensor& whole(size_t group) const { return buffers_[group].whole; }
  const at::Tensor& values(size_t group) const { return layout_.groups[group].quantized ? widened_ : whole(group); }
  const StateBuffer& shard(size_t group) const { return buffers_[group].shard; }

  bool all_resident() const { return all_resident_; }

  void fetch(std::span<const Visit> upcoming);

  /// Call when the trainable shards have changed.
  void expire();

 private:
  struct Buffers {
    at::Tensor whole;
    StateBuffer shard;
    bool current = false;  ///< Whether `whole` holds the weights, or will once the arrivals are waited for.
  };
  struct BlockState {
    std::optional<size_t> bank;
    std::vector<Pending> arrivals;
  };

  /// Returns whether anything had to be started.
  bool start(BlockId block);
  void finish(BlockId block);

  /// Starts on the first of the upcoming blocks that is missing, unless its bank is wanted before then.
  void look_ahead(std::span<const Visit> upcoming);

  void widen(BlockId block);

  const FlatLayout& layout_;
  Collectives& ranks_;
  bool all_resident_;
  CopyStream upload_;
  std::vector<Buffers> buffers_;
  std::vector<BlockState> blocks_;
  std::array<std::optional<BlockId>, 2> occupants_;
  at::Tensor widened_;
  std::optional<size_t> widened_group_;
};

}  // namespace ckpt
