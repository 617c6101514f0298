#include "ops/embedding.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/kernels/embedding.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
namespace {

/// Adds each token's gradient to its row of `sums`, except for tokens with `skipped_id`, which may be negative.
void add_to_rows(const at::Tensor& sums, const at::Tensor& ids, const at::Tensor& gradient, int32_t skipped_id) {
  if (!fused_on_gpu(gradient)) {
    twin::scatter_add(sums, ids.clamp_min(0), gradient.masked_fill(ids.eq(skipped_id).unsqueeze(1), 0));
    return;
  }
  const auto [sorted_ids, order] = ids.sort(/*stable=*/true, 0, false);
  run_on_gpu(sums.device(),
             kernels::EmbeddingGradient{pointer<int32_t>(sorted_ids), pointer<int64_t>(order), pointer(gradient),
                                        pointer<float>(sums), extent(gradient, 0), extent(gradient, 1), skipped_id});
}

}  // namespace

Value embedding(Tape& tape, const Weight& table, const at::Tensor& ids, int32_t padding_id) {
  auto step = [sums = table.gradient, ids, padding_id](Tape& /*backward*/, const at::Tensor& gradient) {
    add_to_rows(sums, ids, gradient, padding_id);
  };
  return tape.record(table.value.index_select(0, ids), table.trainable(), std::move(step));
}

Value embedding(Tape& tape, const Weight& table, const ReplacedRows& replaced, const at::Tensor& ids) {
  constexpr int32_t kNotReplaced = -1;
  // [tokens]: the place of each among the replacing rows.
  const at::Tensor places =
      ids.new_full({table.value.size(0)}, kNotReplaced)
          .index_copy_(0, replaced.ids.to(at::kLong), at::arange(replaced.ids.size(0), ids.options()))
          .index_select(0, ids);
  const at::Tensor out = table.value.index_select(0, ids).masked_fill_(places.ne(kNotReplaced).unsqueeze(1), 0);
  out.add_(
      replaced.rows.value.index_select(0, places.clamp_min(0)).masked_fill_(places.eq(kNotReplaced).unsqueeze(1), 0));
  auto step = [sums = replaced.rows.gradient, places](Tape& /*backward*/, const at::Tensor& gradient) {
    add_to_rows(sums, places, gradient, kNotReplaced);
  };
  return tape.record(out, replaced.rows.trainable(), std::move(step));
}

Value scaled(Tape& tape, const Value& rows, double factor) {
  if (factor == 1) return rows;
  auto step = [factor, node = rows.node](Tape& backward, const at::Tensor& gradient) {
    backward.add_gradient(node, gradient.mul(factor));
  };
  return tape.record(rows.data.mul(factor), bool{rows.node}, std::move(step));
}

Value scaled(Tape& tape, const Value& rows, const Weight& factor) {
  auto step = [by = factor.value, node = rows.node](Tape& backward, const at::Tensor& gradient) {
    backward.add_gradient(node, gradient * by);
  };
  return tape.record(tape.skips_results() ? at::Tensor() : rows.data * factor.value, bool{rows.node}, std::move(step));
}

Value with_row_for_token(Tape& tape, const Value& rows, const at::Tensor& ids, int32_t id, const at::Tensor& row) {
  const at::Tensor chosen = ids.eq(id).unsqueeze(1);
  auto step = [chosen, node = rows.node](Tape& backward, const at::Tensor& gradient) {
    backward.add_gradient(node, gradient.masked_fill(chosen, 0));
  };
  return tape.record(rows.data.masked_fill(chosen, 0).addcmul_(chosen.to(row.scalar_type()), row), bool{rows.node},
                     std::move(step));
}

at::Tensor sinusoids(const at::Tensor& positions, const at::Tensor& frequencies, int64_t width, at::ScalarType type) {
  const at::Tensor angles = positions.to(at::kFloat).unsqueeze(1) * frequencies;
  const at::Tensor both = at::cat({angles.sin(), angles.cos(), angles.new_zeros({angles.size(0), 1})}, 1);
  return both.narrow(1, 0, width).to(type).contiguous();
}

}  // namespace ckpt::ops
