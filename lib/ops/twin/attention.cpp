#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/twin/twins.h"

namespace ckpt::ops::twin {
namespace {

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
        key_(widened(key_side(problem.heads.key))),
        value_(widened(key_side(problem.heads.value))) {}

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
    key_side(gradients.value).copy_(kept.mT().bmm(gradient));
    query_side(gradients.query).copy_(score_gradient.bmm(key_).mul_(problem_.scale));
    key_side(gradients.key).copy_(score_gradient.mT().bmm(query_).mul_(problem_.scale));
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
    if (problem_.scale != 1) scores.mul_(problem_.scale);
    if (problem_.bias.defined()) scores.add_(problem_.bias.index_select(1, bias_columns()).unfold(1, keys_, 1).flip(1));
    if (problem_.causal) scores.add_(scores.new_full({queries_, keys_}, -INFINITY).triu_(1));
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

}  // namespace

void attention(const Attention& problem, const at::Tensor& out) {
  for (size_t index = 0; index + 1 < problem.query_offsets.size(); ++index) Sequence(problem, index).forward(out);
}

void attention_backward(const Attention& problem, const at::Tensor& out_gradient, const Heads& gradients,
                        const at::Tensor& bias_gradient) {
  for (size_t index = 0; index + 1 < problem.query_offsets.size(); ++index) {
    Sequence(problem, index).backward(out_gradient, gradients, bias_gradient);
  }
}

}  // namespace ckpt::ops::twin
