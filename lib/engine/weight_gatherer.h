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
class WeightGatherer {
 public:
  /// Without `keep_gathered`, only blocks that lend their tables are resident.
  WeightGatherer(const FlatLayout& layout, Collectives& ranks, StateMemory& memory, at::ScalarType type,
                 bool keep_gathered, bool offloaded);

  /// By group.
  const at::Tensor& whole(size_t group) const { return buffers_[group].whole; }
  const at::Tensor& shard(size_t group) const { return buffers_[group].shard; }
  bool shard_is_on_host(size_t group) const { return offloaded_ && blocks_[layout_.groups[group].block].bank; }

  bool all_resident() const { return all_resident_; }

  void fetch(std::span<const Visit> upcoming);

  /// Call when the trainable shards have changed.
  void expire();

 private:
  struct Buffers {
    at::Tensor whole, shard;
    bool current = false;  ///< Whether `whole` holds the weights, or will once the arrivals are waited for.
  };
  struct BlockState {
    std::optional<size_t> bank;
    std::vector<Pending> arrivals;
  };

  /// Returns whether anything had to be started.
  bool start(BlockId block);
  void finish(BlockId block);

  const FlatLayout& layout_;
  Collectives& ranks_;
  bool offloaded_, all_resident_;
  CopyStream upload_;
  std::vector<Buffers> buffers_;
  std::vector<BlockState> blocks_;
  std::array<std::optional<BlockId>, 2> occupants_;
};

}  // namespace ckpt
