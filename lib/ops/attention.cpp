#include "ops/attention.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/kernels/attention.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
namespace {

/// Merged projections, or their gradients.
struct Projected {
  at::Tensor own, other;

  int64_t inner() const { return other.defined() ? own.size(1) : own.size(1) / 3; }

  /// Part 0, 1 or 2: the tensor that holds queries, keys or values, and their first column in it.
  std::pair<const at::Tensor&, int64_t> locate(int part) const {
    if (part > 0 && other.defined()) return {other, (part - 1) * inner()};
    return {own, part * inner()};
  }

  kernels::HeadRows rows(int part) const {
    const auto [tensor, column] = locate(part);
    return {pointer(tensor) + column, extent(tensor, 1)};
  }

  twin::Heads views(int64_t heads) const {
    const auto view = [&](int part) {
      const auto [tensor, column] = locate(part);
      return tensor.narrow(1, column, inner()).unflatten(1, {heads, -1});
    };
    return {view(0), view(1), view(2)};
  }
};

struct Problem {
  Projected projected;
  at::Tensor bias;
  AttentionSpec spec;
  Dropout mask;

  int head_size() const { return static_cast<int>(projected.inner() / spec.heads); }
  int reach() const { return bias.defined() ? extent(bias, 1) / 2 : 0; }

  bool fused() const {
    return fused_on_gpu(projected.own) && (head_size() == 64 || head_size() == 128) &&
           reach() <= kernels::kLongestBiasReach;
  }

  twin::Attention for_twin() const {
    return {
        projected.views(spec.heads), spec.queries->offsets, spec.keys->offsets, bias, spec.causal, spec.scale, mask};
  }

  kernels::AttentionForward for_kernel(const Product& result) const {
    return {.query = projected.rows(0),
            .key = projected.rows(1),
            .value = projected.rows(2),
            .out = {pointer(result.out), extent(result.out, 1)},
            .log_sums = pointer<float>(result.extra),
            .query_offsets = pointer<int32_t>(spec.queries->device_offsets),
            .key_offsets = pointer<int32_t>(spec.keys->device_offsets),
            .bias = pointer<float>(bias),
            .bias_reach = reach(),
            .sequences = static_cast<int>(spec.queries->offsets.size()) - 1,
            .heads = static_cast<int>(spec.heads),
            .head_size = head_size(),
            .query_tokens = extent(result.out, 0),
            .longest_query = spec.queries->longest,
            .longest_key = spec.keys->longest,
            .causal = spec.causal,
            .scale = static_cast<float>(spec.scale),
            .dropout = mask,
            .portable = spec.portable};
  }

  Product forward() const {
    const int64_t tokens = projected.own.size(0);
    Product result{projected.own.new_empty({tokens, projected.inner()})};
    if (fused()) {
      result.extra = projected.own.new_empty({spec.heads, tokens}, at::kFloat);
      run_on_gpu(for_kernel(result));
    } else {
      twin::attention(for_twin(), result.out.unflatten(1, {spec.heads, -1}));
    }
    return result;
  }

  /// Fills `gradients`, and returns that of the bias if asked to.
  at::Tensor backward(const Product& result, const at::Tensor& gradient, const Projected& gradients,
                      bool with_bias) const {
    if (!fused()) {
      at::Tensor bias_gradient = with_bias ? at::zeros_like(bias) : at::Tensor();
      twin::attention_backward(for_twin(), gradient.unflatten(1, {spec.heads, -1}), gradients.views(spec.heads),
                               bias_gradient);
      return bias_gradient;
    }
    const kernels::AttentionForward shape = for_kernel(result);
    const int64_t tiles = int64_t{shape.sequences} * kernels::ceil_div(shape.longest_query, kernels::kAttentionTile);
    const at::Tensor parts = with_bias ? bias.new_zeros({tiles, bias.size(0), bias.size(1)}) : at::Tensor();
    const at::Tensor row_dots = at::empty_like(result.extra);
    run_on_gpu(kernels::AttentionBackward{shape,
                                          {pointer(gradient), extent(gradient, 1)},
                                          gradients.rows(0),
                                          gradients.rows(1),
                                          gradients.rows(2),
                                          pointer<float>(row_dots),
                                          pointer<float>(parts)});
    return with_bias ? parts.sum(0) : at::Tensor();
  }
};

}  // namespace

Value attention(Tape& tape, const Value& projected, const Value& other_projected, const Value& bias,
                const AttentionSpec& spec) {
  const Problem problem{{projected.data, other_projected.data}, bias.data, spec, tape.dropout(spec.dropout_rate)};
  const Product result = tape.product([&] { return problem.forward(); });
  auto step = [problem, result, own_slot = projected.slot, other_slot = other_projected.slot, bias_slot = bias.slot](
                  Tape& backward, const at::Tensor& gradient) {
    const auto& [own, other] = problem.projected;
    const Projected gradients{at::empty_like(own), other.defined() ? at::empty_like(other) : at::Tensor()};
    backward.add_gradient(bias_slot, problem.backward(result, gradient, gradients, bool{bias_slot}));
    backward.add_gradient(own_slot, gradients.own);
    backward.add_gradient(other_slot, gradients.other);
  };
  return tape.record(result.out, projected.slot || other_projected.slot || bias.slot, std::move(step));
}

int64_t bias_reach(int64_t flat_distance) {
  return flat_distance + kernels::kBiasMargin;
}

Value bias_by_distance(Tape& tape, const Weight& table, const at::Tensor& buckets) {
  const at::Tensor bias = twin::widened(table.value.index_select(0, buckets)).t().contiguous();
  return tape.record(bias, table.trainable(), [table, buckets](Tape& /*backward*/, const at::Tensor& gradient) {
    // A product with a one-hot matrix adds each bucket's distances in a fixed order.
    const at::Tensor one_hot = at::arange(table.value.size(0), buckets.options()).unsqueeze(1).eq(buckets);
    table.gradient.copy_(one_hot.to(gradient.scalar_type()).mm(gradient.t()));
  });
}

}  // namespace ckpt::ops
