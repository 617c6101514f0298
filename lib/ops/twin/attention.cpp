#include <ATen/ATen.h>

#include "device/backend.h"
#include "ops/dispatch.h"
#include "ops/twin/twins.h"

namespace ckpt::ops::twin {
namespace {

/// Gives each query head its own copy of the key or value head that it shares. Heads are the first dimension.
at::Tensor for_each_head(const at::Tensor& shared, int64_t heads) {
  return shared.unsqueeze(1).expand({-1, heads / shared.size(0), -1, -1}).flatten(0, 1);
}

/// The way back, for gradients.
void write_shared(const at::Tensor& shared, const at::Tensor& of_each_head) {
  const bool grouped = shared.size(0) < of_each_head.size(0);
  shared.copy_(grouped ? of_each_head.unflatten(0, {shared.size(0), -1}).sum(1) : of_each_head);
}

/// The softmax and dropout of one sequence. Tensors here are [heads, positions, ...].
class Sequence {
 public:
  Sequence(const Attention& problem, size_t index)
      : problem_(problem),
        first_query_(problem.query_offsets[index]),
        queries_(problem.query_offsets[index + 1] - first_query_),
        first_key_(problem.key_offsets[index]),
        keys_(problem.key_offsets[index + 1] - first_key_),
        index_(static_cast<int>(index)),
        query_(widened(query_side(problem.heads.query))),
        key_(for_each_head(widened(key_side(problem.heads.key)), query_.size(0))),
        value_(for_each_head(widened(key_side(problem.heads.value)), query_.size(0))) {}

  void forward(const at::Tensor& out) const {
    const at::Tensor weights = softmax();
    if (problem_.dropout.active()) weights.mul_(dropout_factors());
    query_side(out).copy_(weights.bmm(value_));
  }

  void backward(const at::Tensor& out_gradient, const Heads& gradients, const at::Tensor& bias_gradient) const {
    const at::Tensor gradient = widened(query_side(out_gradient));
    const at::Tensor weights = softmax();
    const at::Tensor weight_gradient = gradient.bmm(value_.mT());
    at::Tensor kept = weights;
    if (problem_.dropout.active()) {
      const at::Tensor factors = dropout_factors();
      weight_gradient.mul_(factors);
      kept = weights * factors;
    }
    const at::Tensor score_gradient = at::_softmax_backward_data(weight_gradient, weights, 2, weights.scalar_type());
    write_shared(key_side(gradients.value), kept.mT().bmm(gradient));
    query_side(gradients.query).copy_(score_gradient.bmm(key_).mul_(problem_.spec.scale));
    write_shared(key_side(gradients.key), score_gradient.mT().bmm(query_).mul_(problem_.spec.scale));
    if (!bias_gradient.defined()) return;
    const at::Tensor skewed = score_gradient.new_zeros({score_gradient.size(0), queries_, diagonals()});
    skewed.as_strided(score_gradient.sizes(), {skewed.stride(0), diagonals() - 1, 1}, queries_ - 1)
        .copy_(score_gradient);
    scatter_add(bias_gradient.t(), bias_columns(), skewed.sum(1).t());
  }

 private:
  at::Tensor query_side(const at::Tensor& rows) const { return rows.narrow(0, first_query_, queries_).transpose(0, 1); }
  at::Tensor key_side(const at::Tensor& rows) const { return rows.narrow(0, first_key_, keys_).transpose(0, 1); }

  int64_t diagonals() const { return queries_ + keys_ - 1; }

  /// The bias table's column for each diagonal of the scores, from the bottom left to the top right.
  at::Tensor bias_columns() const {
    const int64_t reach = problem_.bias.size(1) / 2;
    return at::arange(1 - queries_, keys_, query_.options().dtype(at::kLong)).clamp_(-reach, reach).add_(reach);
  }

  at::Tensor softmax() const {
    const at::Tensor scores = query_.bmm(key_.mT());
    if (problem_.spec.scale != 1) scores.mul_(problem_.spec.scale);
    if (problem_.bias.defined()) scores.add_(problem_.bias.index_select(1, bias_columns()).unfold(1, keys_, 1).flip(1));
    if (problem_.spec.causal) scores.add_(scores.new_full({queries_, keys_}, -INFINITY).triu_(1));
    return scores.softmax(2);
  }

  at::Tensor dropout_factors() const {
    at::Tensor factors = at::empty({query_.size(0), queries_, keys_}, query_.options().dtype(at::kFloat));
    run_on(factors.device(), kernels::AttentionDropoutFactors{problem_.dropout, pointer<float>(factors), index_,
                                                              extent(factors, 0), queries_, keys_});
    return factors;
  }

  const Attention& problem_;
  int first_query_, queries_, first_key_, keys_, index_;
  at::Tensor query_, key_, value_;
};

/// A rehearsal takes neighbours of one size as one, or a plan for a million short rows would take an hour.
void for_each_sequence(const Attention& problem, const std::function<void(const Sequence&)>& use) {
  const auto sizes = [&](size_t index) {
    return std::pair(problem.query_offsets[index + 1] - problem.query_offsets[index],
                     problem.key_offsets[index + 1] - problem.key_offsets[index]);
  };
  Backend& backend = backend_of(problem.heads.query.device());
  for (size_t first = 0, end = 1; end < problem.query_offsets.size(); first = end++) {
    while (end + 1 < problem.query_offsets.size() && sizes(end) == sizes(first)) ++end;
    backend.repeat(end - first, [&](size_t index) { use(Sequence(problem, first + index)); });
  }
}

}  // namespace

void attention(const Attention& problem, const at::Tensor& out) {
  for_each_sequence(problem, [&](const Sequence& each) { each.forward(out); });
}

void attention_backward(const Attention& problem, const at::Tensor& out_gradient, const Heads& gradients,
                        const at::Tensor& bias_gradient) {
  for_each_sequence(problem, [&](const Sequence& each) { each.backward(out_gradient, gradients, bias_gradient); });
}

at::Tensor cached_attention(const Heads& heads, const at::Tensor& slots, const at::Tensor& lengths,
                            const at::Tensor& bias, const AttentionSpec& spec) {
  // [rows, key heads, listed keys, head size]
  const auto listed = [&](const at::Tensor& cached) {
    return widened(cached.index_select(0, slots.flatten())).unflatten(0, slots.sizes()).transpose(1, 2);
  };
  const at::Tensor queries = widened(heads.query).unflatten(1, {heads.key.size(1), -1});
  const at::Tensor scores = queries.matmul(listed(heads.key).mT()).mul_(spec.scale);
  const at::Tensor distances = at::arange(1, slots.size(1) + 1, slots.options()) - lengths.unsqueeze(1);
  if (bias.defined()) {
    const int64_t reach = bias.size(1) / 2;
    const at::Tensor biases = bias.index_select(1, distances.flatten().clamp(-reach, reach).add_(reach));
    scores.flatten(1, 2).add_(biases.unflatten(1, slots.sizes()).transpose(0, 1));
  }
  scores.flatten(1, 2).masked_fill_(distances.gt(0).unsqueeze(1), -INFINITY);
  return scores.softmax(3).matmul(listed(heads.value)).flatten(1).to(heads.query.scalar_type());
}

}  // namespace ckpt::ops::twin
