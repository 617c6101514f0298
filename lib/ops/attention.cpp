#include "ops/attention.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/kernels/attention.h"
#include "ops/kernels/cached_attention.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
namespace {

/// Merged projections, or their gradients.
struct Projected {
  at::Tensor own, other;
  int64_t heads, key_heads;

  int64_t head_size() const {
    return other.defined() ? other.size(1) / (2 * key_heads) : own.size(1) / (heads + 2 * key_heads);
  }
  int64_t inner() const { return heads * head_size(); }

  /// Part 0, 1 or 2: queries, keys or values, as [tokens, their heads, head size].
  at::Tensor part(int which) const {
    if (which == 0) return own.narrow(1, 0, inner()).unflatten(1, {heads, -1});
    const int64_t width = key_heads * head_size();
    return (other.defined() ? other : own).narrow(1, (which - 3) * width, width).unflatten(1, {key_heads, -1});
  }

  kernels::HeadRows rows(int which) const {
    const at::Tensor& whole = which > 0 && other.defined() ? other : own;
    const int64_t column = which == 0 ? 0 : whole.size(1) + (which - 3) * key_heads * head_size();
    kernels::Bf16* start = pointer(whole);
    return {start == nullptr ? nullptr : start + column, extent(whole, 1)};
  }

  twin::Heads views() const { return {part(0), part(1), part(2)}; }
};

struct Problem {
  Projected projected;
  at::Tensor bias;
  AttendedSequences sequences;
  AttentionSpec spec;
  Dropout mask;

  int head_size() const { return static_cast<int>(projected.head_size()); }
  int reach() const { return bias.defined() ? extent(bias, 1) / 2 : 0; }

  bool fused() const {
    return fused_on_gpu(projected.own) && (head_size() == 64 || head_size() == 128) &&
           reach() <= kernels::kLongestBiasReach && (!bias.defined() || spec.heads == spec.key_heads);
  }

  twin::Attention for_twin() const {
    return {projected.views(), sequences.queries->offsets, sequences.keys->offsets, bias, spec, mask};
  }

  kernels::AttentionForward for_kernel(const Product& result) const {
    return {.query = projected.rows(0),
            .key = projected.rows(1),
            .value = projected.rows(2),
            .out = {pointer(result.out), extent(result.out, 1)},
            .log_sums = pointer<float>(result.extra),
            .query_offsets = pointer<int32_t>(sequences.queries->device_offsets),
            .key_offsets = pointer<int32_t>(sequences.keys->device_offsets),
            .bias = pointer<float>(bias),
            .bias_reach = reach(),
            .sequences = static_cast<int>(sequences.queries->offsets.size()) - 1,
            .heads = static_cast<int>(spec.heads),
            .heads_per_key = static_cast<int>(spec.heads / spec.key_heads),
            .head_size = head_size(),
            .query_tokens = extent(result.out, 0),
            .longest_query = sequences.queries->longest,
            .longest_key = sequences.keys->longest,
            .causal = spec.causal,
            .scale = static_cast<float>(spec.scale),
            .dropout = mask,
            .portable = spec.portable};
  }

  /// `products` is how many matrix products of a score tile's size the pass takes.
  void count_flops(int products) const {
    const double pairs = static_cast<double>(projected.own.size(0)) * sequences.keys->longest / (spec.causal ? 2 : 1);
    constexpr double kSlowerThanPlainProducts = 2;
    backend_of(projected.own.device())
        .count(&Work::flops, 2 * products * pairs * static_cast<double>(projected.inner()) * kSlowerThanPlainProducts);
  }

  Product forward() const {
    count_flops(2);
    const int64_t tokens = projected.own.size(0);
    Product result{projected.own.new_empty({tokens, projected.inner()})};
    if (fused()) {
      result.extra = projected.own.new_empty({spec.heads, tokens}, at::kFloat);
      run_on_gpu(result.out.device(), for_kernel(result));
    } else {
      twin::attention(for_twin(), result.out.unflatten(1, {spec.heads, -1}));
    }
    return result;
  }

  /// Fills `gradients`, and returns that of the bias if asked to.
  at::Tensor backward(const Product& result, const at::Tensor& gradient, const Projected& gradients,
                      bool with_bias) const {
    count_flops(7);
    if (!fused()) {
      at::Tensor bias_gradient = with_bias ? at::zeros_like(bias) : at::Tensor();
      twin::attention_backward(for_twin(), gradient.unflatten(1, {spec.heads, -1}), gradients.views(), bias_gradient);
      return bias_gradient;
    }
    const kernels::AttentionForward shape = for_kernel(result);
    const int64_t tiles = int64_t{shape.sequences} * ceil_div(shape.longest_query, kernels::kAttentionTile);
    const at::Tensor parts = with_bias ? bias.new_zeros({tiles, bias.size(0), bias.size(1)}) : at::Tensor();
    const at::Tensor row_dots = at::empty_like(result.extra);
    run_on_gpu(gradient.device(), kernels::AttentionBackward{shape,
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
                AttendedSequences sequences, const AttentionSpec& spec) {
  const Problem problem{{projected.data, other_projected.data, spec.heads, spec.key_heads},
                        bias.data,
                        sequences,
                        spec,
                        tape.dropout(spec.dropout_rate)};
  const Product result = tape.product([&] { return problem.forward(); });
  auto step = [problem, result, own_node = projected.node, other_node = other_projected.node, bias_node = bias.node](
                  Tape& backward, const at::Tensor& gradient) {
    const auto& [own, other, heads, key_heads] = problem.projected;
    const Projected gradients{at::empty_like(own), other.defined() ? at::empty_like(other) : at::Tensor(), heads,
                              key_heads};
    backward.add_gradient(bias_node, problem.backward(result, gradient, gradients, bool{bias_node}));
    backward.add_gradient(own_node, gradients.own);
    backward.add_gradient(other_node, gradients.other);
  };
  return tape.record(result.out, projected.node || other_projected.node || bias.node, std::move(step));
}

at::Tensor cached_attention(const at::Tensor& projected, const at::Tensor& cache, const KeyLists& lists,
                            const at::Tensor& bias, const AttentionSpec& spec) {
  const Projected operands{projected, cache, spec.heads, spec.key_heads};
  const auto head_size = static_cast<int>(operands.head_size());
  const bool on_gpu_kernel = fused_on_gpu(cache) && head_size % 2 == 0 && head_size <= kernels::kWidestCachedHead;
  if (!on_gpu_kernel && (on_gpu(cache) || cache.scalar_type() != at::kFloat)) {
    return twin::cached_attention(operands.views(), lists.slots, lists.lengths, bias, spec);
  }
  at::Tensor out = cache.new_empty({projected.size(0), operands.inner()});
  const auto for_kernel = [&]<typename Element>(Element /*type*/) {
    return kernels::CachedAttention<Element>{pointer<Element>(projected),
                                             pointer<Element>(cache),
                                             pointer<int32_t>(lists.slots),
                                             pointer<int32_t>(lists.lengths),
                                             pointer<float>(bias),
                                             pointer<Element>(out),
                                             extent(out, 0),
                                             extent(projected, 1),
                                             extent(lists.slots, 1),
                                             bias.defined() ? extent(bias, 1) / 2 : 0,
                                             static_cast<int>(spec.heads),
                                             static_cast<int>(spec.key_heads),
                                             head_size,
                                             static_cast<float>(spec.scale)};
  };
  on_gpu_kernel ? run_on_gpu(out.device(), for_kernel(kernels::Bf16{})) : run_on_cpu(out.device(), for_kernel(0.0F));
  return out;
}

int64_t bias_reach(int64_t flat_distance) {
  return flat_distance + kernels::kBiasMargin;
}

Value bias_by_distance(Tape& tape, const Weight& table, const at::Tensor& buckets) {
  const at::Tensor bias = twin::widened(table.value.index_select(0, buckets)).t().contiguous();
  return tape.record(bias, table.trainable(), [table, buckets](Tape& backward, const at::Tensor& gradient) {
    // A product with a one-hot matrix adds each bucket's distances in a fixed order.
    const at::Tensor one_hot = at::arange(table.value.size(0), buckets.options()).unsqueeze(1).eq(buckets);
    backward.sink().claim(table).gradient.copy_(one_hot.to(gradient.scalar_type()).mm(gradient.t()));
  });
}

}  // namespace ckpt::ops
