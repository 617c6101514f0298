#include "ops/cross_entropy.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/kernels/cross_entropy.h"
#include "ops/matmul.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
namespace {

/// The fewest equal chunks whose logits stay within a fixed size, rounded up to whole matrix tiles.
int64_t choose_chunk_rows(const at::Tensor& table, int64_t labels) {
  constexpr int64_t kTileRows = 128;
  const int64_t most_bytes = int64_t{table.is_cuda() ? 256 : 64} << 20;
  const int64_t chunks = kernels::ceil_div(labels * table.size(0) * table.element_size(), most_bytes);
  return kernels::round_up(kernels::ceil_div(labels, chunks), kTileRows);
}

template <typename Element>
kernels::CrossEntropy<Element> for_kernel(const at::Tensor& logits, const at::Tensor& labels, int64_t classes,
                                          double gradient_scale, const at::Tensor& losses) {
  return {pointer<Element>(logits),
          pointer<int32_t>(labels),
          pointer<float>(losses),
          extent(logits, 0),
          static_cast<int>(classes),
          extent(logits, 1),
          static_cast<float>(gradient_scale)};
}

void cross_entropy(const at::Tensor& logits, const at::Tensor& labels, int64_t classes, double gradient_scale,
                   const at::Tensor& losses) {
  if (fused_on_gpu(logits)) {
    run_on_gpu(for_kernel<kernels::Bf16>(logits, labels, classes, gradient_scale, losses));
  } else if (logits.is_cpu() && logits.scalar_type() == at::kFloat) {
    kernels::run(for_kernel<float>(logits, labels, classes, gradient_scale, losses));
  } else {
    twin::cross_entropy(logits, labels, classes, gradient_scale, losses);
  }
}

}  // namespace

Value head_and_loss(Tape& tape, const Value& hidden, const Head& head, const Labels& labels) {
  const bool differentiable = tape.records(hidden.slot || head.table.trainable());
  const at::Tensor& table = head.table.value;
  const at::Tensor scored = hidden.data.index_select(0, labels.positions);
  if (head.input_scale != 1) scored.mul_(head.input_scale);
  const int64_t count = scored.size(0);
  const at::Tensor losses = scored.new_empty({count}, c10::promoteTypes(scored.scalar_type(), at::kFloat));

  const int64_t chunk_rows = head.chunk_rows > 0 ? head.chunk_rows : choose_chunk_rows(table, count);
  for (int64_t first = 0; first < count; first += chunk_rows) {
    const auto chunk = [&](const at::Tensor& rows) { return rows.slice(0, first, first + chunk_rows); };
    const at::Tensor logits = matrix_product(chunk(scored), table.t());
    cross_entropy(logits, chunk(labels.ids), head.classes, differentiable ? labels.weight : 0, chunk(losses));
    if (differentiable && head.table.trainable()) add_product(head.table.gradient, logits.t(), chunk(scored));
    // These rows have had their last use, and their gradient takes their place.
    if (hidden.slot) write_product(chunk(scored), logits, table);
  }

  auto step = [scored, positions = labels.positions, scale = head.input_scale, slot = hidden.slot,
               tokens = hidden.data.size(0)](Tape& backward, const at::Tensor& /*gradient*/) {
    if (!slot) return;
    if (scale != 1) scored.mul_(scale);
    backward.add_gradient(
        slot, scored.size(0) == tokens
                  ? scored
                  : scored.new_zeros({tokens, scored.size(1)}).index_copy_(0, positions.to(at::kLong), scored));
  };
  return tape.record(losses.sum(), differentiable, std::move(step));
}

}  // namespace ckpt::ops
