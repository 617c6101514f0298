#pragma once

#include <optional>
#include <vector>

#include "engine/state_part.h"
#include "models/model.h"

namespace ckpt {

/// One block's trainable parameters, its frozen ones or its quantised ones, end to end. Only `shard` depends on the
/// number of ranks.
struct FlatGroup {
  BlockId block = 0;
  bool trainable = false;
  bool quantized = false;
  int64_t decaying = 0;     ///< Elements with weight decay, which come first.
  int64_t elements = 0;     ///< Whole chunks.
  int64_t shard = 0;        ///< Whole chunks for each rank. The last ranks' lie partly or wholly past `elements`.
  int64_t first_chunk = 0;  ///< Among the chunks of all trainable groups.
  std::vector<ElementRange> gaps = {};  ///< What belongs to no parameter, up to the end of the last shard.

  /// The part of a rank's shard that lies within `elements`.
  ElementRange owned_by(int rank) const;

  /// The length of a buffer for so many of its elements. That of a quantised group holds bytes.
  int64_t stored_length(int64_t count) const;
};

/// Where each parameter lies in the flat buffers.
struct FlatLayout {
  struct Placement {
    size_t group = 0;
    int64_t offset = 0;
  };

  /// Parameters that are not `held` get no place.
  FlatLayout(const Model& model, const std::vector<bool>& trainable, const std::vector<bool>& held, int ranks);

  /// The elements of the parameter itself that are in a rank's shard.
  ElementRange owned_by(int rank, ParameterId id, const Parameter& parameter) const;

  std::vector<FlatGroup> groups;                     ///< In the order of their blocks.
  std::vector<std::vector<size_t>> groups_of_block;  ///< A trainable one comes first.
  std::vector<bool> lends;                           ///< By block: whether another one uses its tables.
  std::vector<std::optional<Placement>> placements;  ///< By ParameterId.
  int64_t trainable_chunks = 0;
};

/// As ops see it. A table has zero rows appended, since with any other count a head's products run on slower kernels.
std::vector<int64_t> allocated_shape(const Parameter& parameter);

}  // namespace ckpt
