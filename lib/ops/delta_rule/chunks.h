#pragma once

#include <span>

#include "ops/delta_rule/chunk_order.h"

namespace ckpt::ops {

/// The delta rule's operands for some chunks, or their gradients. Each is [chunks * heads, tokens of a chunk, ...], and
/// is zero past a sequence's end.
struct ChunkOperands {
  at::Tensor query, key, value;
  at::Tensor beta, log_decay;  ///< One column each.
};

/// The arithmetic of one span of chunks (Yang et al., 2024, "Parallelizing Linear Transformers with the Delta Rule over
/// Sequence Length"). With S the state at a chunk's start, and each decay the product of exp(g) between two places:
///
///   writes = solver (beta (value - from_start key S))       what each token adds to the state, along its key
///   out    = from_start query S + attention writes
///   next S = whole_decay S + (to_end key)^T writes
///
/// Only S passes from chunk to chunk. All else is computed for the whole span at once.
class Chunks {
 public:
  Chunks(ChunkOperands operands, std::span<const ChunkOrder::Run> runs, int64_t heads);

  /// Returns the output. Fills `starts` [chunks * heads, key size, value size] with each chunk's S, and takes
  /// `running` [ranked sequences * heads, key size, value size] past the span.
  at::Tensor forward(const at::Tensor& starts, const at::Tensor& running) const;

  /// `running` has the gradients of the states after the span, and is taken back to before it.
  ChunkOperands backward(const at::Tensor& out_gradient, const at::Tensor& starts, const at::Tensor& running) const;

 private:
  at::Tensor of_chunks(const at::Tensor& all, const ChunkOrder::Run& run) const;
  at::Tensor of_sequences(const at::Tensor& all, const ChunkOrder::Run& run) const;
  void for_each_run(bool backwards, const std::function<void(const ChunkOrder::Run&)>& use) const;

  /// Returns the gradients of the writes, and of each chunk's next S.
  std::pair<at::Tensor, at::Tensor> scan_backward(const at::Tensor& out_gradient, const at::Tensor& running) const;

  ChunkOperands in_;
  std::span<const ChunkOrder::Run> runs_;
  int64_t heads_;
  at::Tensor from_start_, to_end_;  ///< [.., tokens, 1]
  at::Tensor whole_decay_;          ///< [.., 1, 1]
  at::Tensor pair_decay_;   ///< [.., tokens, tokens]: from the column's token to the row's; 0 above the diagonal.
  at::Tensor attention_;    ///< query key^T, times the pair's decay.
  at::Tensor overlaps_;     ///< key key^T below the diagonal, times the pair's decay.
  at::Tensor solver_;       ///< The inverse of I + beta overlaps.
  at::Tensor erasers_;      ///< solver (beta from_start key): what S takes from the writes.
  at::Tensor keys_to_end_;  ///< to_end key
};

}  // namespace ckpt::ops
