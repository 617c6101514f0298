#include "ops/delta_rule/chunk_order.h"

#include <algorithm>
#include <numeric>

namespace ckpt::ops {

ChunkOrder::ChunkOrder(const Sequences& sequences, int64_t span_chunks) : ranks(sequences.count()) {
  std::vector<int> by_rank(sequences.count());
  std::iota(by_rank.begin(), by_rank.end(), 0);
  std::ranges::stable_sort(by_rank, std::greater(), [&](int sequence) { return sequences.length(sequence); });
  for (int rank = 0; rank < sequences.count(); ++rank) ranks[by_rank[rank]] = rank;

  for (int64_t start = 0; start < sequences.longest; start += kDeltaChunkTokens) {
    for (int rank = 0; rank < sequences.count() && start < sequences.length(by_rank[rank]); ++rank) {
      if (chunks() % span_chunks == 0) spans.push_back({chunks(), 0, {}});
      Span& span = spans.back();
      if (rank == 0 || span.runs.empty()) span.runs.push_back({span.count, rank, 0});
      ++span.count;
      ++span.runs.back().count;
      const int sequence = by_rank[rank];
      for (int64_t position = start; position < start + kDeltaChunkTokens; ++position) {
        const bool is_inside = position < sequences.length(sequence);
        tokens.push_back(is_inside ? sequences.offsets[sequence] + position : sequences.offsets.back());
      }
    }
  }
}

}  // namespace ckpt::ops
