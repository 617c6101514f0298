#include "ops/cpu/attention/scores.h"

#include "ops/cpu/exponential.h"
#include "ops/cpu/vectorized.h"

namespace ckpt::kernels::cpu_attention {
namespace {

/// A number for each distance in a tile. That of key k and query q is at `diagonal_of(k) + q`.
using PerDiagonal = std::array<float, 2 * kTile - 1>;

constexpr int diagonal_of(int key) {
  return kTile - 1 - key;
}

int bias_column(const ScoreTile& tile, int diagonal) {
  const int reach = tile.args.bias_reach;
  return reach + std::clamp(tile.keys.first - tile.queries.first + kTile - 1 - diagonal, -reach, reach);
}

CKPT_VECTORIZED_WITH_FMA void apply_soft_cap(const ScoreTile& tile, float* scores, float* slopes) {
  const float cap = tile.args.soft_cap;
  const int columns = tile.queries.padded();
  PerQuery unused;
  for (int key = 0; key < tile.keys.count; ++key) {
    float* row = scores + key * kTile;
    float* slope_row = slopes != nullptr ? slopes + key * kTile : unused.data();
#pragma omp simd
    for (int query = 0; query < columns; ++query) {
      const float tanh = vectorizable_tanh(row[query] * (1 / cap));
      row[query] = cap * tanh;
      slope_row[query] = 1 - tanh * tanh;
    }
  }
}

CKPT_VECTORIZED void add_bias(const ScoreTile& tile, float* scores) {
  const float* table = tile.args.bias + int64_t{tile.head} * (2 * tile.args.bias_reach + 1);
  PerDiagonal biases;
  for (int diagonal = 0; diagonal < std::ssize(biases); ++diagonal) {
    biases[diagonal] = table[bias_column(tile, diagonal)];
  }
  const int columns = tile.queries.padded();
  for (int key = 0; key < tile.keys.count; ++key) {
#pragma omp simd
    for (int query = 0; query < columns; ++query) scores[key * kTile + query] += biases[diagonal_of(key) + query];
  }
}

void hide_unseen(const ScoreTile& tile, float* scores) {
  const auto [before, after] = tile.args.visible;
  if (tile.keys.end() - 1 - after <= tile.queries.first && tile.queries.end() - 1 - before <= tile.keys.first) return;
  for (int key = 0; key < tile.keys.count; ++key) {
    const int same_position = tile.keys.first + key - tile.queries.first;
    float* row = scores + key * kTile;
    std::fill(row, row + std::clamp(same_position - after, 0, kTile), -INFINITY);
    std::fill(row + std::clamp(same_position + before + 1, 0, kTile), row + kTile, -INFINITY);
  }
}

/// One patch of Dropout::attention_words. The lanes that own one pair of keys run side by side, as their queries lie.
CKPT_VECTORIZED void write_patch(const Dropout dropout, int sequence, int head, int query_patch, int key_patch,
                                 float* corner) {
  constexpr int kHalf = kDropoutPatch / 2;
  constexpr int kPairs = kHalf / 2;
  for (int pair = 0; pair < kPairs; ++pair) {
#pragma omp simd
    for (int query = 0; query < kHalf; ++query) {
      const auto [x, y, z, w] = dropout.attention_words(sequence, head, query_patch, key_patch, query * kPairs + pair);
      for (int half = 0; half < 2; ++half) {
        const int early_key = (2 * pair + half) * kTile + query;
        const int late_key = early_key + kHalf * kTile;
        corner[early_key] = dropout.factor(x, half);
        corner[early_key + kHalf] = dropout.factor(y, half);
        corner[late_key] = dropout.factor(z, half);
        corner[late_key + kHalf] = dropout.factor(w, half);
      }
    }
  }
}

}  // namespace

void ScoreTile::write_scores(StridedMatrix key_rows, const float* scaled_queries, float* scores, float* slopes) const {
  write_tile_product({key_rows, scaled_queries, scores, kTile, keys.count, queries.padded(), args.head_size});
  if (args.soft_cap != 0) apply_soft_cap(*this, scores, slopes);
  if (args.bias != nullptr) add_bias(*this, scores);
  hide_unseen(*this, scores);
}

void ScoreTile::write_dropout_factors(float* factors) const {
  for (int key = 0; key < keys.count; key += kDropoutPatch) {
    for (int query = 0; query < queries.count; query += kDropoutPatch) {
      write_patch(args.dropout, sequence, head, (queries.first + query) / kDropoutPatch,
                  (keys.first + key) / kDropoutPatch, factors + key * kTile + query);
    }
  }
}

void ScoreTile::add_bias_gradient(const float* score_gradients, float* sums) const {
  PerDiagonal diagonals{};
  for (int key = 0; key < keys.count; ++key) {
#pragma omp simd
    for (int query = 0; query < queries.count; ++query) {
      diagonals[diagonal_of(key) + query] += score_gradients[key * kTile + query];
    }
  }
  for (int diagonal = 0; diagonal < std::ssize(diagonals); ++diagonal) {
    sums[bias_column(*this, diagonal)] += diagonals[diagonal];
  }
}

void ScoreTile::multiply(float* values, const float* factors) const {
  const int columns = queries.padded();
  for (int key = 0; key < keys.count; ++key) {
#pragma omp simd
    for (int query = 0; query < columns; ++query) values[key * kTile + query] *= factors[key * kTile + query];
  }
}

}  // namespace ckpt::kernels::cpu_attention
