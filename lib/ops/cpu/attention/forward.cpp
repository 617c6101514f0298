#include <limits>
#include <numbers>

#include "ops/cpu/attention/scores.h"
#include "ops/cpu/exponential.h"
#include "ops/cpu/vectorized.h"

namespace ckpt::kernels {
namespace cpu_attention {
namespace {

/// A tile of queries, and its softmax over the keys that it has met so far.
struct RunningSoftmax {
  explicit RunningSoftmax(int head_size) : scaled_queries(head_size, kTile), out(head_size, kTile) {}

  Buffer scaled_queries;  ///< [head size, queries]
  Buffer out;             ///< [head size, queries]: the sum of exp(score - largest) * value.
  PerQuery largest{};
  PerQuery sums{};  ///< Of exp(score - largest).
};

/// Turns scores into exp(score - largest), and moves what `softmax` has summed to the new largest score.
CKPT_VECTORIZED_WITH_FMA void exponentiate(const ScoreTile& tile, float* scores, RunningSoftmax& softmax) {
  const int columns = tile.queries.padded();
  PerQuery largest = softmax.largest;
  for (int key = 0; key < tile.keys.count; ++key) {
    const float* row = scores + key * kTile;
#pragma omp simd
    for (int query = 0; query < columns; ++query) {
      largest[query] = row[query] > largest[query] ? row[query] : largest[query];
    }
  }
  PerQuery sums{};
  for (int key = 0; key < tile.keys.count; ++key) {
    float* row = scores + key * kTile;
#pragma omp simd
    for (int query = 0; query < columns; ++query) sums[query] += row[query] = exp_or_zero(row[query] - largest[query]);
  }
  PerQuery shrink;
#pragma omp simd
  for (int query = 0; query < kTile; ++query) {
    shrink[query] = exp_or_zero(softmax.largest[query] - largest[query]);
    softmax.sums[query] = softmax.sums[query] * shrink[query] + sums[query];
  }
  softmax.largest = largest;
  for (int column = 0; column < tile.args.head_size; ++column) {
    float* row = softmax.out.row(column);
#pragma omp simd
    for (int query = 0; query < kTile; ++query) row[query] *= shrink[query];
  }
}

/// One thread's work and tiles.
class Forward {
 public:
  explicit Forward(const CpuAttentionForward& args) : args_(args) {
    for (int tile = 0; tile < kCpuAttentionChunk / kTile; ++tile) softmaxes_.emplace_back(args.head_size);
  }

  /// Each tile of keys is fetched once, for all the chunk's tiles of queries.
  void attend(const QueryChunk& chunk, int head) {
    const auto& [sequence, queries] = chunk;
    for (int tile = 0; tile < queries.tiles(); ++tile) start(sequence, head, queries.tile(tile), softmaxes_[tile]);

    const int first_token = args_.key_offsets[sequence];
    const Head key(args_.key, first_token, head / args_.heads_per_key, args_.head_size);
    const Head value(args_.value, first_token, head / args_.heads_per_key, args_.head_size);
    const Positions all_keys{0, args_.key_offsets[sequence + 1] - first_token};
    for (int key_tile = 0; key_tile < all_keys.tiles(); ++key_tile) {
      const Positions keys = all_keys.tile(key_tile);
      if (!sees(args_.visible, queries, keys)) continue;
      keys_.load(key, keys);
      values_.load(value, keys);
      for (int tile = 0; tile < queries.tiles(); ++tile) {
        if (sees(args_.visible, queries.tile(tile), keys)) {
          add_keys({args_, sequence, head, queries.tile(tile), keys}, softmaxes_[tile]);
        }
      }
    }
    for (int tile = 0; tile < queries.tiles(); ++tile) finish(sequence, head, queries.tile(tile), softmaxes_[tile]);
  }

 private:
  void start(int sequence, int head, Positions queries, RunningSoftmax& softmax) const {
    const Head query(args_.query, args_.query_offsets[sequence], head, args_.head_size);
    softmax.scaled_queries.load_transposed(query, queries, args_.scale);
    softmax.out.zero_rows(args_.head_size);
    // Finite, so that a hidden score less the largest is not NaN while a query has seen no key.
    softmax.largest.fill(std::numeric_limits<float>::lowest());
    softmax.sums.fill(0);
  }

  void add_keys(const ScoreTile& tile, RunningSoftmax& softmax) const {
    float* weights = weights_.row(0);
    tile.write_scores(keys_.from_row(0), softmax.scaled_queries.row(0), weights);
    exponentiate(tile, weights, softmax);
    if (args_.dropout.active()) {
      tile.write_dropout_factors(factors_.row(0));
      tile.multiply(weights, factors_.row(0));
    }
    add_tile_product({values_.from_row(0).transposed(), weights, softmax.out.row(0), kTile, args_.head_size,
                      tile.queries.padded(), tile.keys.count});
  }

  void finish(int sequence, int head, Positions queries, const RunningSoftmax& softmax) const {
    const int first_token = args_.query_offsets[sequence];
    const Head out(args_.out, first_token, head, args_.head_size);
    float* log_sums = args_.log_sums + int64_t{head} * args_.query_offsets.back() + first_token + queries.first;
    for (int query = 0; query < queries.count; ++query) {
      const float sum = softmax.sums[query];
      const float share = sum == 0 ? 0 : 1 / sum;  // A query that sees no key gives zeros.
      float* row = out.row(queries.first + query);
      for (int column = 0; column < out.size; ++column) row[column] = softmax.out.row(column)[query] * share;
      log_sums[query] = static_cast<float>(softmax.largest[query] * std::numbers::log2e + std::log2(sum));
    }
  }

  const CpuAttentionForward& args_;
  std::vector<RunningSoftmax> softmaxes_;
  Buffer keys_{kTile, args_.head_size}, values_{kTile, args_.head_size};
  Buffer weights_{kTile, kTile}, factors_{kTile, kTile};
};

}  // namespace
}  // namespace cpu_attention

void run(const CpuAttentionForward& args) {
  const std::vector<cpu_attention::QueryChunk> chunks = cpu_attention::query_chunks(args.query_offsets);
#pragma omp parallel
  {
    cpu_attention::Forward forward(args);
    // Last to first, since under a causal mask the early chunks are quick, and even out the threads at the end.
#pragma omp for schedule(dynamic) nowait
    for (int64_t task = std::ssize(chunks) * args.heads - 1; task >= 0; --task) {
      forward.attend(chunks[task / args.heads], static_cast<int>(task % args.heads));
    }
  }
}

}  // namespace ckpt::kernels
