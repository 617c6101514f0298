#include "ops/cross_entropy.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/kernels/cross_entropy.h"
#include "ops/matmul.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
namespace {

constexpr int64_t kTileRows = 128;

int64_t most_chunk_rows(const at::Tensor& table) {
  const int64_t most_bytes = int64_t{on_gpu(table) ? 256 : 64} << 20;
  // Every chunk reads and writes the table's whole gradient, which on a GPU takes this many rows to pay for.
  const int64_t fewest = on_gpu(table) ? std::min<int64_t>(2 * table.size(1), 4096) : 1;
  return round_up(std::max(fewest, most_bytes / (table.size(0) * table.element_size())), kTileRows);
}

template <typename Element>
kernels::CrossEntropy<Element> for_kernel(const at::Tensor& logits, const at::Tensor& labels, int64_t classes,
                                          double smoothing, double gradient_scale, const at::Tensor& losses) {
  return {pointer<Element>(logits),      pointer<int32_t>(labels),
          pointer<float>(losses),        extent(logits, 0),
          static_cast<int>(classes),     extent(logits, 1),
          static_cast<float>(smoothing), static_cast<float>(gradient_scale)};
}

void cross_entropy(const at::Tensor& logits, const at::Tensor& labels, int64_t classes, double smoothing,
                   double gradient_scale, const at::Tensor& losses) {
  if (fused_on_gpu(logits)) {
    run_on_gpu(logits.device(), for_kernel<kernels::Bf16>(logits, labels, classes, smoothing, gradient_scale, losses));
  } else if (!on_gpu(logits) && logits.scalar_type() == at::kFloat) {
    run_on_cpu(logits.device(), for_kernel<float>(logits, labels, classes, smoothing, gradient_scale, losses));
  } else {
    twin::cross_entropy(logits, labels, classes, smoothing, gradient_scale, losses);
  }
}

at::Tensor scored_rows(const at::Tensor& hidden, const Head& head, const at::Tensor& positions) {
  at::Tensor scored = hidden.index_select(0, positions);
  if (head.input_scale != 1) scored.mul_(head.input_scale);
  return scored;
}

/// Without the padding of a replacing weight's value or gradient.
at::Tensor replacing_rows(const at::Tensor& padded, const Head& head) {
  return padded.narrow(0, 0, head.replaced.ids.size(0));
}

/// Moves the gradients of the replaced rows' logits out of `logits`, and adds what those rows learn from them. Returns
/// them, as [labels, replaced rows].
at::Tensor split_off_replaced(const at::Tensor& logits, const at::Tensor& scored, const Head& head) {
  const auto& [rows, ids] = head.replaced;
  at::Tensor of_replaced = logits.index_select(1, ids);
  logits.index_fill_(1, ids.to(at::kLong), 0);
  if (rows.trainable()) add_product(replacing_rows(rows.gradient, head), of_replaced.t(), scored);
  return of_replaced;
}

/// Returns the part of `logits` that is not padding.
at::Tensor write_logits(const at::Tensor& logits, const at::Tensor& scored, const Head& head) {
  write_product(logits, scored, head.table.value.t());
  if (const auto& [rows, ids] = head.replaced; head.replaced.any()) {
    logits.index_copy_(1, ids.to(at::kLong), matrix_product(scored, replacing_rows(rows.value, head).t()));
  }
  at::Tensor of_classes = logits.narrow(1, 0, head.classes);
  if (head.bias.value.defined()) of_classes.add_(head.bias.value);
  return of_classes;
}

}  // namespace

Value head_and_loss(Tape& tape, const Value& hidden, const Head& head, const Labels& labels) {
  const bool differentiable =
      tape.records(hidden.node || head.table.trainable() || head.bias.trainable() || head.replaced.rows.trainable());
  const at::Tensor& table = head.table.value;
  const at::Tensor scored = scored_rows(hidden.data, head, labels.positions);
  const int64_t count = scored.size(0);
  const at::Tensor losses = scored.new_empty({count}, c10::promoteTypes(scored.scalar_type(), at::kFloat));
  const at::Tensor bias_gradient =
      differentiable && head.bias.trainable() ? losses.new_zeros({head.classes}) : at::Tensor();

  // Chunks are equal, for speed. Their buffer has the full size, so that fewer labels never need more memory.
  const int64_t most_rows = head.chunk_rows > 0 ? head.chunk_rows : most_chunk_rows(table);
  const int64_t equal_rows = ceil_div(count, ceil_div(count, most_rows));
  const int64_t chunk_rows = std::min(most_rows, round_up(equal_rows, kTileRows));
  const at::Tensor buffer = table.new_empty({std::min(count, most_rows), table.size(0)});
  for (int64_t first = 0; first < count; first += chunk_rows) {
    const auto chunk = [&](const at::Tensor& rows) { return rows.slice(0, first, first + chunk_rows); };
    const at::Tensor logits = buffer.narrow(0, 0, chunk(scored).size(0));
    const at::Tensor of_classes = write_logits(logits, chunk(scored), head);
    cross_entropy(logits, chunk(labels.ids), head.classes, labels.smoothing, differentiable ? labels.weight : 0,
                  chunk(losses));
    if (bias_gradient.defined()) bias_gradient.add_(of_classes.sum(0));
    if (differentiable && head.table.trainable()) add_product(head.table.gradient, logits.t(), chunk(scored));
    const at::Tensor of_replaced =
        differentiable && head.replaced.any() ? split_off_replaced(logits, chunk(scored), head) : at::Tensor();
    if (!hidden.node) continue;
    // These rows have had their last use, and their gradient takes their place.
    write_product(chunk(scored), logits, table);
    if (of_replaced.defined()) add_product(chunk(scored), of_replaced, replacing_rows(head.replaced.rows.value, head));
  }

  auto step = [scored, bias_gradient, head, positions = labels.positions, node = hidden.node,
               tokens = hidden.data.size(0)](Tape& backward, const at::Tensor& /*gradient*/) {
    if (bias_gradient.defined()) backward.sink().claim(head.bias).gradient.copy_(bias_gradient);
    if (!node) return;
    if (head.input_scale != 1) scored.mul_(head.input_scale);
    backward.add_gradient(node,
                          scored.new_zeros({tokens, scored.size(1)}).index_copy_(0, positions.to(at::kLong), scored));
  };
  return tape.record(losses.sum(), differentiable, std::move(step));
}

at::Tensor logits_at(const at::Tensor& hidden, const Head& head, const at::Tensor& positions) {
  return write_logits(hidden.new_empty({positions.size(0), head.table.value.size(0)}),
                      scored_rows(hidden, head, positions), head);
}

}  // namespace ckpt::ops
