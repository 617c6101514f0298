#pragma once

#include <vector>

#include "ops/sequences.h"

namespace ckpt::ops {

inline constexpr int64_t kDeltaChunkTokens = 64;

/// The order in which the delta rule takes the chunks of packed sequences: the first chunk of every sequence, then the
/// second of all that have one, and so on. Sequences are ranked longest first, so those that are still going are always
/// the first so many, and their chunks make one batched product. No chunk holds tokens of two sequences.
struct ChunkOrder {
  /// Neighbouring chunks, each of another sequence.
  struct Run {
    int64_t first_chunk;  ///< Within its span.
    int64_t first_rank, count;
  };

  /// Neighbouring chunks that are in memory together.
  struct Span {
    int64_t first_chunk, count;
    std::vector<Run> runs;
  };

  /// All spans but the last have `span_chunks` chunks.
  ChunkOrder(const Sequences& sequences, int64_t span_chunks);

  int64_t chunks() const { return std::ssize(tokens) / kDeltaChunkTokens; }

  std::vector<Span> spans;
  /// [chunks, kDeltaChunkTokens]: indices of packed tokens. Padding has the index one past the last token.
  std::vector<int64_t> tokens;
  std::vector<int32_t> ranks;  ///< By sequence.
};

}  // namespace ckpt::ops
