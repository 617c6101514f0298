#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ckpt {

struct Continuation {
  int32_t parent;  ///< A row of the previous call's result.
  int32_t token;
};

/// Each row's best next tokens.
struct Candidates {
  int64_t per_row;
  std::vector<int32_t> ids;     ///< [rows, per_row], best first; of equal logits, the lower id first.
  std::vector<float> logits;    ///< [rows, per_row]
  std::vector<float> log_sums;  ///< [rows]: logsumexp over the whole vocabulary.
};

/// A model as a search sees it. `count` is how many tokens a row needs; the model clamps it to its vocabulary.
class NextTokens {
 public:
  virtual ~NextTokens() = default;

  /// One row a prompt. An encoder-decoder feeds its decoder's start token itself.
  virtual Candidates start(std::span<const std::vector<int32_t>> prompts, int64_t count) = 0;

  /// Rows may be dropped, repeated and reordered, but those of one prompt stay together, and prompts stay in order.
  virtual Candidates extend(std::span<const Continuation> rows, int64_t count) = 0;
};

}  // namespace ckpt
