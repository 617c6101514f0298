#pragma once

#include <cstdint>
#include <vector>

namespace ckpt {

/// Sizes of a batch's sequences. Each list descends by itself, so one index may stand for three different sequences.
struct RowSizes {
  std::vector<int64_t> encoder;  ///< Empty for a decoder-only model.
  std::vector<int64_t> decoder;
  std::vector<int64_t> labels;  ///< Those that are scored.
};

}  // namespace ckpt
