#include "ops/cross_entropy.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/kernels/cross_entropy.h"
#include "ops/matmul.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
namespace {

constexpr int64_t kTileRows = 128;

int64_t most_chunk_rows(const Weight& weight) {
  const at::Tensor& table = weight.value;
  const int64_t most_bytes = int64_t{on_gpu(table) ? 256 : 64} << 20;
  // Every chunk reads the whole table, and reads and writes any gradient of it. A GPU needs so many rows to pay for
  // that.
  const int64_t fewest = on_gpu(table) ? std::min<int64_t>(2 * table.size(1), weight.trainable() ? 4096 : 1024) : 1;
  return round_up(std::max(fewest, most_bytes / (table.size(0) * table.element_size())), kTileRows);
}

void cross_entropy(const at::Tensor& logits, const at::Tensor& labels, const Head& head, double smoothing,
                   double gradient_scale, const at::Tensor& losses) {
  const auto for_kernel = [&]<typename Element>(Element /*type*/) {
    return kernels::CrossEntropy<Element>{pointer<Element>(logits),         pointer<int32_t>(labels),
                                          pointer<float>(losses),           extent(logits, 0),
                                          static_cast<int>(head.classes),   extent(logits, 1),
                                          static_cast<float>(smoothing),    static_cast<float>(gradient_scale),
                                          static_cast<float>(head.soft_cap)};
  };
  if (fused_on_gpu(logits)) {
    run_on_gpu(logits.device(), for_kernel(kernels::Bf16{}));
  } else if (!on_gpu(logits) && logits.scalar_type() == at::kFloat) {
    run_on_cpu(logits.device(), for_kernel(0.0F));
  } else {
    twin::cross_entropy(logits, labels, head.classes, smoothing, head.soft_cap, gradient_scale, losses);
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

/// Returns the part of `logits` that is not padding. They are not yet capped.
at::Tensor write_logits(const at::Tensor& logits, const at::Tensor& scored, const Head& head) {
  write_product(logits, scored, head.table.value.t());
  if (const auto& [rows, ids] = head.replaced; head.replaced.any()) {
    logits.index_copy_(1, ids.to(at::kLong), matrix_product(scored, replacing_rows(rows.value, head).t()));
  }
  at::Tensor of_classes = logits.narrow(1, 0, head.classes);
  if (head.bias.value.defined()) of_classes.add_(head.bias.value);
  return of_classes;
}

/// The head's pass over the labelled tokens, with logits for one chunk of them at a time.
struct HeadPass {
  HeadPass(const at::Tensor& hidden, Head of_model, Labels of_batch)
      : head(std::move(of_model)),
        labels(std::move(of_batch)),
        tokens(hidden.size(0)),
        scored(scored_rows(hidden, head, labels.positions)),
        losses(scored.new_empty({scored.size(0)}, c10::promoteTypes(scored.scalar_type(), at::kFloat))) {}

  /// Fills `losses`.
  void find_losses() const {
    for_each_chunk(/*gradient_scale=*/0, [](const at::Tensor& /*logits*/, int64_t /*first*/) {});
  }

  /// Fills `losses`, and takes the gradients of `labels.weight` times their sum. Optional `factors` [labels] scale each
  /// label's part in that. With `of_hidden`, the gradient of `scored` takes its place.
  void find_gradients(bool of_hidden, const at::Tensor& factors = {}) {
    if (head.bias.trainable()) bias_gradient = losses.new_zeros({head.classes});
    for_each_chunk(labels.weight, [&](const at::Tensor& logits, int64_t first) {
      const at::Tensor rows = scored.narrow(0, first, logits.size(0));
      if (factors.defined()) logits.mul_(factors.narrow(0, first, logits.size(0)).unsqueeze(1));
      if (bias_gradient.defined()) bias_gradient.add_(logits.narrow(1, 0, head.classes).sum(0));
      if (head.table.trainable()) add_product(head.table.gradient, logits.t(), rows);
      const at::Tensor of_replaced = head.replaced.any() ? split_off_replaced(logits, rows, head) : at::Tensor();
      if (!of_hidden) return;
      write_product(rows, logits, head.table.value);
      if (of_replaced.defined()) add_product(rows, of_replaced, replacing_rows(head.replaced.rows.value, head));
    });
  }

  /// `use` gets the gradients of each chunk's logits [labels, table rows] times `gradient_scale`, and its first label.
  void for_each_chunk(double gradient_scale, const std::function<void(const at::Tensor&, int64_t)>& use) const {
    const at::Tensor& table = head.table.value;
    const int64_t count = scored.size(0);
    // Chunks are equal, for speed. Their buffer has the full size, so that fewer labels never need more memory.
    const int64_t most_rows = head.chunk_rows > 0 ? head.chunk_rows : most_chunk_rows(head.table);
    const int64_t equal_rows = ceil_div(count, ceil_div(count, most_rows));
    const int64_t chunk_rows = std::min(most_rows, round_up(equal_rows, kTileRows));
    const at::Tensor buffer = table.new_empty({std::min(count, most_rows), table.size(0)});
    for (int64_t first = 0; first < count; first += chunk_rows) {
      const auto chunk = [&](const at::Tensor& rows) { return rows.slice(0, first, first + chunk_rows); };
      const at::Tensor logits = buffer.narrow(0, 0, chunk(scored).size(0));
      write_logits(logits, chunk(scored), head);
      cross_entropy(logits, chunk(labels.ids), head, labels.smoothing, gradient_scale, chunk(losses));
      use(logits, first);
    }
  }

  /// Records the step that hands on the gradients which `find_gradients` has taken.
  Value record(Tape& tape, const at::Tensor& result, Node hidden) const {
    return tape.record(result, true, [pass = *this, hidden](Tape& backward, const at::Tensor& /*gradient*/) {
      if (pass.bias_gradient.defined()) backward.sink().claim(pass.head.bias).gradient.copy_(pass.bias_gradient);
      if (!hidden) return;
      if (pass.head.input_scale != 1) pass.scored.mul_(pass.head.input_scale);
      const at::Tensor gradient = pass.scored.new_zeros({pass.tokens, pass.scored.size(1)});
      backward.add_gradient(hidden, gradient.index_copy_(0, pass.labels.positions.to(at::kLong), pass.scored));
    });
  }

  Head head;
  Labels labels;
  int64_t tokens;
  at::Tensor scored;  ///< [labels, width]: the hidden states of the labelled tokens.
  at::Tensor losses;  ///< [labels], in at least fp32.
  at::Tensor bias_gradient;
};

}  // namespace

at::Tensor label_losses(const at::Tensor& hidden, const Head& head, const Labels& labels) {
  const HeadPass pass(hidden, head, labels);
  pass.find_losses();
  return pass.losses;
}

Value head_and_loss(Tape& tape, const Value& hidden, const Head& head, const Labels& labels) {
  if (!tape.records(hidden.node || head.trainable())) return {label_losses(hidden.data, head, labels).sum(), {}};
  HeadPass pass(hidden.data, head, labels);
  pass.find_gradients(bool{hidden.node});
  return pass.record(tape, pass.losses.sum(), hidden.node);
}

Value head_and_loss(Tape& tape, const Value& hidden, const Head& head, const Labels& labels, const LossFunction& loss) {
  if (!tape.records(hidden.node || head.trainable())) return {loss(label_losses(hidden.data, head, labels)).result, {}};
  HeadPass pass(hidden.data, head, labels);
  if (head.trainable()) {
    pass.find_losses();
  } else {
    pass.find_gradients(/*of_hidden=*/true);
  }
  const auto [result, derivatives] = loss(pass.losses);
  const at::Tensor factors = derivatives.to(pass.scored.scalar_type());
  if (head.trainable()) {
    pass.find_gradients(bool{hidden.node}, factors);
  } else {
    pass.scored.mul_(factors.unsqueeze(1));
  }
  return pass.record(tape, result, hidden.node);
}

at::Tensor logits_at(const at::Tensor& hidden, const Head& head, const at::Tensor& positions) {
  const at::Tensor logits = write_logits(hidden.new_empty({positions.size(0), head.table.value.size(0)}),
                                         scored_rows(hidden, head, positions), head);
  return head.soft_cap == 0 ? logits : twin::apply_soft_cap(twin::widened(logits), head.soft_cap);
}

}  // namespace ckpt::ops
