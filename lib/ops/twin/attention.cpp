#include <ATen/ATen.h>

#include <algorithm>
#include <numbers>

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

/// A run of a sequence's queries, and the run of its keys that they can see.
struct Tile {
  int first_query, queries, first_key, keys;

  at::Tensor of_queries(const at::Tensor& all) const { return all.narrow(1, first_query, queries); }
  at::Tensor of_keys(const at::Tensor& all) const { return all.narrow(1, first_key, keys); }
  int diagonals() const { return queries + keys - 1; }
};

/// The largest comes first, since a rehearsal takes it for all.
std::vector<Tile> tiles_of(int queries, int keys, Window visible) {
  constexpr int kTileQueries = 256;
  std::vector<Tile> tiles;
  for (int first = 0; first < queries; first += kTileQueries) {
    const int end = std::min(queries, first + kTileQueries);
    const int first_key = std::max(0, first - visible.before) / kernels::kDropoutPatch * kernels::kDropoutPatch;
    tiles.push_back({first, end - first, first_key, std::min(keys, end + visible.after) - first_key});
  }
  std::ranges::stable_sort(tiles, std::greater(), [](const Tile& tile) { return int64_t{tile.queries} * tile.keys; });
  return tiles;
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

  void forward(const at::Tensor& out, const at::Tensor& log_sums) const {
    for_each_tile([&](const Tile& tile) {
      at::Tensor weights = scores(tile);
      if (log_sums.defined()) {
        const at::Tensor largest = weights.amax(2, /*keepdim=*/true);
        const at::Tensor sums = (weights - largest).exp_().sum(2, /*keepdim=*/true);
        statistics(log_sums, tile).copy_(sums.log_().add_(largest).mul_(std::numbers::log2e));
      }
      weights = weights.softmax(2);
      if (problem_.dropout.active()) weights.mul_(dropout_factors(tile));
      tile.of_queries(query_side(out)).copy_(weights.bmm(tile.of_keys(value_)));
    });
  }

  void backward(const at::Tensor& out_gradient, const Heads& gradients, const at::Tensor& bias_gradient,
                const SharedSoftmax& shared) const {
    const at::Tensor key_gradient = key_.new_zeros(key_.sizes());
    const at::Tensor value_gradient = value_.new_zeros(value_.sizes());
    for_each_tile([&](const Tile& tile) {
      const at::Tensor gradient = widened(tile.of_queries(query_side(out_gradient)));
      const auto [kept, score_gradient] = softmax_backward(tile, gradient.bmm(tile.of_keys(value_).mT()), shared);
      tile.of_keys(value_gradient).add_(kept.mT().bmm(gradient));
      tile.of_keys(key_gradient).add_(score_gradient.mT().bmm(tile.of_queries(query_)));
      tile.of_queries(query_side(gradients.query))
          .copy_(score_gradient.bmm(tile.of_keys(key_)).mul_(problem_.spec.scale));
      if (bias_gradient.defined()) add_bias_gradient(bias_gradient, tile, score_gradient);
    });
    write_shared(key_side(gradients.value), value_gradient);
    write_shared(key_side(gradients.key), key_gradient.mul_(problem_.spec.scale));
  }

 private:
  at::Tensor query_side(const at::Tensor& rows) const { return rows.narrow(0, first_query_, queries_).transpose(0, 1); }
  at::Tensor key_side(const at::Tensor& rows) const { return rows.narrow(0, first_key_, keys_).transpose(0, 1); }

  /// A tile's part of [heads, query tokens], as [heads, queries, 1].
  at::Tensor statistics(const at::Tensor& all, const Tile& tile) const {
    return all.narrow(1, first_query_ + tile.first_query, tile.queries).unsqueeze(2);
  }

  void for_each_tile(const std::function<void(const Tile&)>& use) const {
    const std::vector<Tile> tiles = tiles_of(queries_, keys_, problem_.spec.visible());
    backend_of(query_.device()).repeat(tiles.size(), [&](size_t index) { use(tiles[index]); });
  }

  /// The bias table's column for each diagonal of a tile, from the bottom left to the top right.
  at::Tensor bias_columns(const Tile& tile) const {
    const int64_t reach = problem_.bias.size(1) / 2;
    const int64_t first = tile.first_key - tile.first_query + 1 - tile.queries;
    return at::arange(first, first + tile.diagonals(), query_.options().dtype(at::kLong))
        .clamp_(-reach, reach)
        .add_(reach);
  }

  /// Those of hidden keys are minus infinity.
  at::Tensor scores(const Tile& tile) const {
    at::Tensor scores = tile.of_queries(query_).bmm(tile.of_keys(key_).mT());
    if (problem_.spec.scale != 1) scores.mul_(problem_.spec.scale);
    apply_soft_cap(scores, problem_.spec.soft_cap);
    if (problem_.bias.defined()) {
      scores.add_(problem_.bias.index_select(1, bias_columns(tile)).unfold(1, tile.keys, 1).flip(1));
    }
    const auto [before, after] = problem_.spec.visible();
    const int same_position = tile.first_query - tile.first_key;  // The number of that diagonal.
    const auto hidden = [&] { return scores.new_full({tile.queries, tile.keys}, -INFINITY); };
    if (after != Window::kUnlimited) scores.add_(hidden().triu_(same_position + after + 1));
    if (before != Window::kUnlimited) scores.add_(hidden().tril_(same_position - before - 1));
    return scores;
  }

  /// Uses up the gradient of the weights after dropout. Returns those weights, and the gradient of the scaled products.
  std::pair<at::Tensor, at::Tensor> softmax_backward(const Tile& tile, const at::Tensor& weight_gradient,
                                                     const SharedSoftmax& shared) const {
    at::Tensor weights = scores(tile);
    const double soft_cap = problem_.spec.soft_cap;
    const at::Tensor slopes = soft_cap != 0 ? soft_cap_slopes(weights, soft_cap) : at::Tensor();
    const bool is_shared = shared.log_sums.defined();
    weights =
        is_shared ? weights.sub_(statistics(shared.log_sums, tile), std::numbers::ln2).exp_() : weights.softmax(2);
    at::Tensor kept = weights;
    if (problem_.dropout.active()) {
      const at::Tensor factors = dropout_factors(tile);
      weight_gradient.mul_(factors);
      kept = weights * factors;
    }
    const at::Tensor score_gradient =
        is_shared ? weight_gradient.sub_(statistics(shared.row_dots, tile)).mul_(weights)
                  : at::_softmax_backward_data(weight_gradient, weights, 2, weights.scalar_type());
    return {kept, slopes.defined() ? score_gradient.mul_(slopes) : score_gradient};
  }

  void add_bias_gradient(const at::Tensor& bias_gradient, const Tile& tile, const at::Tensor& score_gradient) const {
    const at::Tensor skewed = score_gradient.new_zeros({score_gradient.size(0), tile.queries, tile.diagonals()});
    skewed.as_strided(score_gradient.sizes(), {skewed.stride(0), tile.diagonals() - 1, 1}, tile.queries - 1)
        .copy_(score_gradient);
    scatter_add(bias_gradient.t(), bias_columns(tile), skewed.sum(1).t());
  }

  at::Tensor dropout_factors(const Tile& tile) const {
    at::Tensor factors = at::empty({query_.size(0), tile.queries, tile.keys}, query_.options().dtype(at::kFloat));
    run_on(factors.device(),
           kernels::AttentionDropoutFactors{problem_.dropout, pointer<float>(factors), index_, extent(factors, 0),
                                            tile.queries, tile.keys, tile.first_query, tile.first_key});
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

void attention(const Attention& problem, const at::Tensor& out, const at::Tensor& log_sums) {
  for_each_sequence(problem, [&](const Sequence& each) { each.forward(out, log_sums); });
}

void attention_backward(const Attention& problem, const at::Tensor& out_gradient, const Heads& gradients,
                        const at::Tensor& bias_gradient, const SharedSoftmax& shared) {
  for_each_sequence(problem,
                    [&](const Sequence& each) { each.backward(out_gradient, gradients, bias_gradient, shared); });
}

at::Tensor cached_attention(const Heads& heads, const at::Tensor& slots, const at::Tensor& lengths,
                            const at::Tensor& bias, const AttentionSpec& spec) {
  // [rows, key heads, listed keys, head size]
  const auto listed = [&](const at::Tensor& cached) {
    return widened(cached.index_select(0, slots.flatten())).unflatten(0, slots.sizes()).transpose(1, 2);
  };
  const at::Tensor queries = widened(heads.query).unflatten(1, {heads.key.size(1), -1});
  const at::Tensor scores = apply_soft_cap(queries.matmul(listed(heads.key).mT()).mul_(spec.scale), spec.soft_cap);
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
