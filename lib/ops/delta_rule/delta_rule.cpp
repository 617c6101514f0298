#include "ops/delta_rule/delta_rule.h"

#include <ATen/ATen.h>

#include <cmath>

#include "device/transfer.h"
#include "ops/delta_rule/chunks.h"
#include "ops/dispatch.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
namespace {

/// Heads scaled to a length of 1, along the last dimension.
struct UnitHeads {
  explicit UnitHeads(const at::Tensor& heads)
      : inverse_length(heads.square().sum(-1, /*keepdim=*/true).add_(kEpsilon).rsqrt_()),
        unit(heads * inverse_length) {}

  at::Tensor backward(const at::Tensor& gradient) const {
    return gradient.addcmul(unit, (unit * gradient).sum(-1, /*keepdim=*/true), -1).mul_(inverse_length);
  }

  static constexpr double kEpsilon = 1e-6;
  at::Tensor inverse_length, unit;
};

/// Each is [tokens, value heads], in at least fp32.
struct Gates {
  Gates(const at::Tensor& gates, const DeltaRule& rule)
      : beta(twin::widened(gates).narrow(1, 0, rule.value_heads).sigmoid()),
        steps(twin::widened(gates).narrow(1, rule.value_heads, rule.value_heads) + rule.step_bias.value),
        rates(twin::widened(rule.log_rate.value).exp().neg_()),
        log_decay(at::softplus(steps).mul_(rates)) {}

  at::Tensor beta, steps, rates, log_decay;
};

/// Some tokens' rows of `mixed`, each part as [tokens, its heads, size] in at least fp32.
struct Mixed {
  Mixed(const at::Tensor& rows, const DeltaRule& rule)
      : keyed(twin::widened(rows.narrow(1, 0, 2 * rule.key_heads * rule.key_size)).unflatten(1, {-1, rule.key_size})),
        value(twin::widened(rows.slice(1, 2 * rule.key_heads * rule.key_size)).unflatten(1, {-1, rule.value_size})),
        query_scale(1 / std::sqrt(rule.key_size)) {}

  at::Tensor query() const { return keyed.unit.chunk(2, 1)[0] * query_scale; }
  at::Tensor key() const { return keyed.unit.chunk(2, 1)[1]; }

  /// The gradient of the rows. It uses up that of the query.
  at::Tensor backward(const at::Tensor& of_query, const at::Tensor& of_key, const at::Tensor& of_value) const {
    const at::Tensor of_keyed = keyed.backward(at::cat({of_query.mul_(query_scale), of_key}, 1));
    return at::cat({of_keyed.flatten(1), of_value.flatten(1)}, 1);
  }

  UnitHeads keyed;  ///< The queries' heads, then the keys'.
  at::Tensor value;
  double query_scale;
};

/// Moves between the packed tokens and one span's chunks.
class SpanLayout {
 public:
  SpanLayout(const at::Tensor& order, const ChunkOrder::Span& span, int64_t heads)
      : tokens_(order.narrow(0, span.first_chunk * kDeltaChunkTokens, span.count * kDeltaChunkTokens)),
        chunks_(span.count),
        heads_(heads) {}

  /// The span's rows of [tokens, width], with zeros past the end of a sequence.
  at::Tensor gather(const at::Tensor& all) const {
    const int64_t count = all.size(0);
    return all.index_select(0, tokens_.clamp_max(count - 1)).masked_fill_(tokens_.eq(count).unsqueeze(1), 0);
  }

  /// The way back. `all` has one more row than there are tokens, which takes the padding.
  void scatter(const at::Tensor& all, const at::Tensor& rows) const {
    all.index_copy_(0, tokens_, rows.flatten(1).to(all.scalar_type()));
  }

  /// From [rows, heads or a divisor of them, size] to [chunks * heads, tokens of a chunk, size].
  at::Tensor to_chunks(const at::Tensor& rows) const {
    const at::Tensor by_head = rows.unflatten(0, {chunks_, -1}).transpose(1, 2).unsqueeze(2);
    return by_head.expand({-1, -1, heads_ / rows.size(1), -1, -1}).contiguous().flatten(0, 2);
  }

  /// The way back to so many heads, each the sum of those that share it.
  at::Tensor to_rows(const at::Tensor& chunks, int64_t heads) const {
    const at::Tensor shared = chunks.unflatten(0, {chunks_, heads, -1});
    return (heads == heads_ ? shared.squeeze(2) : shared.sum(2)).transpose(1, 2).contiguous().flatten(0, 1);
  }

  at::Tensor gather_chunks(const at::Tensor& all) const {
    return to_chunks(twin::widened(gather(all)).unflatten(1, {heads_, -1}));
  }

  void scatter_chunks(const at::Tensor& all, const at::Tensor& chunks) const { scatter(all, to_rows(chunks, heads_)); }

 private:
  at::Tensor tokens_;
  int64_t chunks_, heads_;
};

/// Room for SpanLayout::scatter.
at::Tensor with_spare_row(const at::Tensor& like, int64_t width) {
  return like.new_empty({like.size(0) + 1, width});
}

at::Tensor without_spare_row(const at::Tensor& rows) {
  return rows.narrow(0, 0, rows.size(0) - 1);
}

struct Problem {
  at::Tensor mixed, gates;
  const Sequences* sequences;
  DeltaRule rule;

  /// Larger spans save launches, and smaller ones stay in a CPU's cache.
  ChunkOrder chunk_order() const {
    const int64_t chunks_of_all_heads = on_gpu(mixed) ? 1024 : 64;
    return {*sequences, std::max<int64_t>(1, chunks_of_all_heads / rule.value_heads)};
  }

  at::Tensor new_states(int64_t count) const {
    return mixed.new_zeros({count * rule.value_heads, rule.key_size, rule.value_size},
                           c10::promoteTypes(mixed.scalar_type(), at::kFloat));
  }

  using SpanWork = std::function<void(const SpanLayout&, const Mixed&, const Chunks&, const at::Tensor& starts)>;

  void for_each_span(const ChunkOrder& order, const Gates& opened, const at::Tensor& starts, bool backwards,
                     const SpanWork& work) const {
    Backend& backend = backend_of(mixed.device());
    // A token takes about 10 operations for each element of the states, and twice that on the way back.
    constexpr double kSlowerThanPlainProducts = 8;
    backend.count(&Work::flops, (backwards ? 2 : 1) * 10 * kSlowerThanPlainProducts *
                                    static_cast<double>(starts.numel() * kDeltaChunkTokens));
    const at::Tensor tokens = upload(order.tokens, mixed.device());
    // A rehearsal takes the first span, which is a full one, for all.
    const bool reversed = backwards && backend.computes();
    backend.repeat(order.spans.size(), [&](size_t index) {
      const ChunkOrder::Span& span = order.spans[reversed ? order.spans.size() - 1 - index : index];
      const SpanLayout layout(tokens, span, rule.value_heads);
      const Mixed parts(layout.gather(mixed), rule);
      const Chunks chunks(
          {layout.to_chunks(parts.query()), layout.to_chunks(parts.key()), layout.to_chunks(parts.value),
           layout.gather_chunks(opened.beta), layout.gather_chunks(opened.log_decay)},
          span.runs, rule.value_heads);
      work(layout, parts, chunks, starts.narrow(0, span.first_chunk * rule.value_heads, span.count * rule.value_heads));
    });
  }

  /// The result's `extra` has the state at the start of each chunk.
  Product forward(const at::Tensor& last_states) const {
    const ChunkOrder order = chunk_order();
    const at::Tensor out = with_spare_row(mixed, rule.value_heads * rule.value_size);
    const at::Tensor all_starts = new_states(order.chunks());
    const at::Tensor running = new_states(sequences->count());
    for_each_span(order, {gates, rule}, all_starts, /*backwards=*/false,
                  [&](const SpanLayout& layout, const Mixed& /*parts*/, const Chunks& chunks,
                      const at::Tensor& starts) { layout.scatter_chunks(out, chunks.forward(starts, running)); });
    if (last_states.defined()) {
      last_states.copy_(running.view(last_states.sizes()).index_select(0, upload(order.ranks, mixed.device())));
    }
    return {without_spare_row(out), all_starts};
  }

  /// Writes the gradients of the weights, and returns those of `mixed` and `gates`.
  std::pair<at::Tensor, at::Tensor> backward(const at::Tensor& gradient, const at::Tensor& all_starts,
                                             GradientSink& sink) const {
    const Gates opened(gates, rule);
    const at::Tensor of_mixed = with_spare_row(mixed, mixed.size(1));
    const at::Tensor of_beta = with_spare_row(opened.beta, rule.value_heads);
    const at::Tensor of_log_decay = at::empty_like(of_beta);
    const at::Tensor running = new_states(sequences->count());
    for_each_span(chunk_order(), opened, all_starts, /*backwards=*/true,
                  [&](const SpanLayout& layout, const Mixed& parts, const Chunks& chunks, const at::Tensor& starts) {
                    const ChunkOperands of = chunks.backward(layout.gather_chunks(gradient), starts, running);
                    layout.scatter(of_mixed, parts.backward(layout.to_rows(of.query, rule.key_heads),
                                                            layout.to_rows(of.key, rule.key_heads),
                                                            layout.to_rows(of.value, rule.value_heads)));
                    layout.scatter_chunks(of_beta, of.beta);
                    layout.scatter_chunks(of_log_decay, of.log_decay);
                  });

    const at::Tensor of_steps = opened.steps.sigmoid().mul_(opened.rates).mul_(without_spare_row(of_log_decay));
    if (rule.step_bias.trainable()) sink.claim(rule.step_bias).gradient.copy_(of_steps.sum(0));
    if (rule.log_rate.trainable()) {
      sink.claim(rule.log_rate).gradient.copy_((without_spare_row(of_log_decay) * opened.log_decay).sum(0));
    }
    const at::Tensor of_gates = at::cat({at::sigmoid_backward(without_spare_row(of_beta), opened.beta), of_steps}, 1);
    return {without_spare_row(of_mixed), of_gates.to(gates.scalar_type())};
  }
};

}  // namespace

Value delta_rule(Tape& tape, const Value& mixed, const Value& gates, const Sequences& sequences, const DeltaRule& rule,
                 const at::Tensor& last_states) {
  const Problem problem{mixed.data, gates.data, &sequences, rule};
  const Product result = tape.product([&] { return problem.forward(last_states); });
  auto step = [problem, starts = result.extra, mixed_node = mixed.node, gates_node = gates.node](
                  Tape& backward, const at::Tensor& gradient) {
    const auto [of_mixed, of_gates] = problem.backward(gradient, starts, backward.sink());
    backward.add_gradient(mixed_node, of_mixed);
    backward.add_gradient(gates_node, of_gates);
  };
  const bool trains = rule.log_rate.trainable() || rule.step_bias.trainable();
  return tape.record(result.out, mixed.node || gates.node || trains, std::move(step));
}

at::Tensor delta_rule_step(const at::Tensor& mixed, const at::Tensor& gates, const at::Tensor& states,
                           const DeltaRule& rule) {
  const Gates opened(gates, rule);
  const Mixed parts(mixed, rule);
  // [rows * value heads, 1, size]
  const auto for_each_head = [&](const at::Tensor& heads) {
    const at::Tensor repeated = heads.unsqueeze(2).expand({-1, -1, rule.value_heads / heads.size(1), -1});
    return repeated.reshape({-1, 1, heads.size(2)});
  };
  const at::Tensor key = for_each_head(parts.key());
  const at::Tensor state = states.view({-1, rule.key_size, rule.value_size});
  state.mul_(opened.log_decay.exp().view({-1, 1, 1}));
  const at::Tensor write = (for_each_head(parts.value) - key.bmm(state)).mul_(opened.beta.view({-1, 1, 1}));
  state.baddbmm_(key.mT(), write);
  return for_each_head(parts.query()).bmm(state).view({mixed.size(0), -1}).to(mixed.scalar_type());
}

}  // namespace ckpt::ops
