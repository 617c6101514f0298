#pragma once

#include "ops/kernels/types.h"

namespace ckpt::kernels {

/// Adds each token's gradient to its row of the table, in token order.
struct EmbeddingGradient {
  const int32_t* sorted_ids;  ///< [tokens]
  const int64_t* order;       ///< [tokens]: where each came from in a stable sort.
  const Bf16* gradient;       ///< [tokens, width]
  float* table_gradient;      ///< [table rows, width]
  int tokens, width;
  int32_t skipped_id;
};

void launch(const EmbeddingGradient& args, GpuStream stream);

}  // namespace ckpt::kernels
