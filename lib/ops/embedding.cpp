#include "ops/embedding.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/kernels/embedding.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {

Value embedding(Tape& tape, const Weight& table, const at::Tensor& ids, int32_t padding_id) {
  auto step = [sums = table.gradient, ids, padding_id](Tape& /*backward*/, const at::Tensor& gradient) {
    if (!fused_on_gpu(gradient)) {
      twin::scatter_add(sums, ids, gradient.masked_fill(ids.eq(padding_id).unsqueeze(1), 0));
      return;
    }
    const auto [sorted_ids, order] = ids.sort(/*stable=*/true, 0, false);
    run_on_gpu(kernels::EmbeddingGradient{pointer<int32_t>(sorted_ids), pointer<int64_t>(order), pointer(gradient),
                                          pointer<float>(sums), extent(gradient, 0), extent(gradient, 1), padding_id});
  };
  return tape.record(table.value.index_select(0, ids), table.trainable(), std::move(step));
}

}  // namespace ckpt::ops
