#include "ops/attention.h"

#include <ATen/ATen.h>

#include <numbers>

#include "ops/cpu_attention.h"
#include "ops/dispatch.h"
#include "ops/kernels/attention.h"
#include "ops/kernels/cached_attention.h"
#include "ops/kernels/general_attention.h"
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
  bool shares_softmax = false;  ///< It is one half of `merged_attention`.

  int head_size() const { return static_cast<int>(projected.head_size()); }
  int reach() const { return bias.defined() ? extent(bias, 1) / 2 : 0; }

  bool has_plain_kernel() const {
    return (head_size() == 64 || head_size() == 128) && !spec.window.limited() && spec.soft_cap == 0 &&
           !shares_softmax && reach() <= kernels::kLongestBiasReach &&
           (!bias.defined() || spec.heads == spec.key_heads);
  }

  bool has_general_kernel() const {
    return head_size() % kernels::kVectorWidth == 0 && head_size() <= kernels::kWidestFusedHead && !bias.defined();
  }

  bool fused() const { return fused_on_gpu(projected.own) && (has_plain_kernel() || has_general_kernel()); }

  /// `General` wraps `args` for the general kernel.
  template <typename General, typename Args>
  void launch(const Args& args) const {
    const c10::Device device = projected.own.device();
    const kernels::ScoreRule rule{spec.visible(), static_cast<float>(spec.soft_cap), shares_softmax};
    has_plain_kernel() ? run_on_gpu(device, args) : run_on_gpu(device, General{args, rule});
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
            .sequences = sequences.queries->count(),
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
    const double seen = std::min(sequences.keys->longest / (spec.causal ? 2.0 : 1.0),
                                 spec.visible().before + spec.visible().after + 1.0);
    const double pairs = static_cast<double>(projected.own.size(0)) * seen;
    // Where the model computes in bf16 on a GPU, the twin still does in fp32, with no tensor cores.
    double slower_than_plain_products = fused_on_gpu(projected.own) && !fused() ? 16 : 2;
    if (fused_on_cpu(projected.own)) slower_than_plain_products = 1.25;
    backend_of(projected.own.device())
        .count(&Work::flops,
               2 * products * pairs * static_cast<double>(projected.inner()) * slower_than_plain_products);
  }

  /// The result's `extra` has the log sums, if the backward pass needs them.
  Product forward() const {
    count_flops(2);
    const int64_t tokens = projected.own.size(0);
    Product result{projected.own.new_empty({tokens, projected.inner()})};
    if (fused() || fused_on_cpu(projected.own) || shares_softmax) {
      result.extra =
          projected.own.new_empty({spec.heads, tokens}, c10::promoteTypes(result.out.scalar_type(), at::kFloat));
    }
    if (fused()) {
      launch<kernels::GeneralAttentionForward>(for_kernel(result));
    } else if (fused_on_cpu(projected.own)) {
      cpu_attention(for_twin(), by_head(result.out), result.extra);
    } else {
      twin::attention(for_twin(), by_head(result.out), result.extra);
    }
    return result;
  }

  at::Tensor by_head(const at::Tensor& rows) const { return rows.unflatten(1, {spec.heads, -1}); }

  /// Fills `gradients`, and returns that of the bias if asked to.
  at::Tensor backward(const Product& result, const at::Tensor& gradient, const Projected& gradients,
                      bool with_bias) const {
    if (fused_on_cpu(projected.own)) {
      count_flops(5);
      return cpu_attention_backward(for_twin(), by_head(result.out), result.extra, by_head(gradient), gradients.views(),
                                    with_bias);
    }
    count_flops(7);
    if (!fused()) {
      at::Tensor bias_gradient = with_bias ? at::zeros_like(bias) : at::Tensor();
      twin::SharedSoftmax shared;
      if (shares_softmax) shared = {result.extra, by_head(twin::widened(result.out) * gradient).sum(2).t()};
      twin::attention_backward(for_twin(), by_head(gradient), gradients.views(), bias_gradient, shared);
      return bias_gradient;
    }
    const kernels::AttentionForward shape = for_kernel(result);
    const int64_t tiles = int64_t{shape.sequences} * ceil_div(shape.longest_query, kernels::kAttentionTile);
    const at::Tensor parts = with_bias ? bias.new_zeros({tiles, bias.size(0), bias.size(1)}) : at::Tensor();
    const at::Tensor row_dots = at::empty_like(result.extra);
    launch<kernels::GeneralAttentionBackward>(kernels::AttentionBackward{shape,
                                                                         {pointer(gradient), extent(gradient, 1)},
                                                                         gradients.rows(0),
                                                                         gradients.rows(1),
                                                                         gradients.rows(2),
                                                                         pointer<float>(row_dots),
                                                                         pointer<float>(parts)});
    return with_bias ? parts.sum(0) : at::Tensor();
  }
};

/// The result of one softmax over the keys of both.
Product merge(const Product& first, const Product& second) {
  const at::Tensor log_sums = at::logaddexp2(first.extra, second.extra);
  const auto share_of = [&](const Product& part) {
    return part.out.unflatten(1, {log_sums.size(0), -1}) *
           (part.extra - log_sums).mul_(std::numbers::ln2).exp_().t().unsqueeze(2);
  };
  return {first.out.new_empty(first.out.sizes()).copy_(share_of(first).add_(share_of(second)).flatten(1)), log_sums};
}

}  // namespace

Value attention(Tape& tape, const Value& projected, const Value& other_projected, const Value& bias,
                AttendedSequences sequences, const AttentionSpec& spec) {
  TORCH_INTERNAL_ASSERT(spec.soft_cap == 0 || !bias.data.defined());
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

Value merged_attention(Tape& tape, const Value& projected, const Value& other_projected, AttendedSequences sequences,
                       const AttentionSpec& spec) {
  const auto half = [&](const at::Tensor& other, const Sequences* keys, const AttentionSpec& rule) {
    return Problem{{projected.data, other, spec.heads, spec.key_heads},
                   {},
                   {sequences.queries, keys},
                   rule,
                   tape.dropout(spec.dropout_rate),
                   /*shares_softmax=*/true};
  };
  const Problem within = half({}, sequences.queries, spec);
  const Problem across = half(other_projected.data, sequences.keys, spec.unmasked());
  const Product result = tape.product([&] { return merge(within.forward(), across.forward()); });
  auto step = [within, across, result, own_node = projected.node, other_node = other_projected.node](
                  Tape& backward, const at::Tensor& gradient) {
    const auto& [own, other, heads, key_heads] = across.projected;
    const Projected of_within{at::empty_like(own), {}, heads, key_heads};
    const Projected of_across{at::empty_like(gradient), at::empty_like(other), heads, key_heads};
    within.backward(result, gradient, of_within, /*with_bias=*/false);
    across.backward(result, gradient, of_across, /*with_bias=*/false);
    of_within.part(0).add_(of_across.part(0));
    backward.add_gradient(own_node, of_within.own);
    backward.add_gradient(other_node, of_across.other);
  };
  return tape.record(result.out, projected.node || other_projected.node, std::move(step));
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
                                             static_cast<float>(spec.scale),
                                             static_cast<float>(spec.soft_cap)};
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
