#include <numbers>

#include "ops/cpu/attention/scores.h"
#include "ops/cpu/exponential.h"
#include "ops/cpu/vectorized.h"

// One pass gives all three gradients, in five products a tile. A task is a chunk of queries against a chunk of keys,
// for the heads that share a key head, and adds to the gradients of both chunks. Tasks run in rounds, one for each
// distance between the two chunks. No two tasks of a round share a chunk, so every sum is in the order of the rounds.

namespace ckpt::kernels {
namespace cpu_attention {
namespace {

/// Writes a query token's row dots, and zeroes its gradient.
CKPT_VECTORIZED_WITH_FMA void prepare_query(const CpuAttentionBackward& args, int token) {
  const CpuAttentionForward& forward = args.forward;
  const int size = forward.head_size;
  for (int head = 0; head < forward.heads; ++head) {
    const float* out = Head(forward.out, token, head, size).data;
    const float* gradient = Head(args.out_gradient, token, head, size).data;
    float dot = 0;
#pragma omp simd reduction(+ : dot)
    for (int column = 0; column < size; ++column) dot += out[column] * gradient[column];
    args.row_dots[int64_t{head} * forward.query_offsets.back() + token] = dot;
  }
  std::fill_n(args.query_gradient.data + token * args.query_gradient.stride, forward.heads * size, 0.0F);
}

void prepare_key(const CpuAttentionBackward& args, int token) {
  const int width = args.forward.heads / args.forward.heads_per_key * args.forward.head_size;
  for (const FloatHeadRows& rows : {args.key_gradient, args.value_gradient}) {
    std::fill_n(rows.data + token * rows.stride, width, 0.0F);
  }
}

/// What the softmax of each query of a tile came to.
struct SoftmaxTotals {
  PerQuery log_sums;  ///< Natural logarithms.
  PerQuery row_dots;
};

/// Turns scores into weights, and the gradients of those weights into the gradients of the scores.
CKPT_VECTORIZED_WITH_FMA void softmax_backward(const ScoreTile& tile, const SoftmaxTotals& totals, float* scores,
                                               float* gradients) {
  const int columns = tile.queries.padded();
  for (int key = 0; key < tile.keys.count; ++key) {
    float* row = scores + key * kTile;
    float* gradient_row = gradients + key * kTile;
#pragma omp simd
    for (int query = 0; query < columns; ++query) {
      // With huge scores, the rounding of the log sum alone could make the weight overflow.
      const float exponent = row[query] - totals.log_sums[query];
      const float weight = exp_or_zero(exponent > 0 ? 0 : exponent);
      row[query] = weight;
      gradient_row[query] = weight * (gradient_row[query] - totals.row_dots[query]);
    }
  }
}

/// One thread's work and tiles.
class Backward {
 public:
  explicit Backward(const CpuAttentionBackward& args) : args_(args), forward_(args.forward) {}

  /// `chunk` is number `chunk_index` of all, and its keys start `distance` chunks after it.
  void add_gradients(const QueryChunk& chunk, int64_t chunk_index, int key_head, int distance) {
    const auto& [sequence, queries] = chunk;
    const int first_token = forward_.key_offsets[sequence];
    const int first_key = queries.first + distance * kCpuAttentionChunk;
    const int length = forward_.key_offsets[sequence + 1] - first_token;
    const Positions keys{first_key, std::min(kCpuAttentionChunk, length - first_key)};
    if (keys.first < 0 || keys.count <= 0 || !sees(forward_.visible, queries, keys)) return;

    const auto head_of = [&](FloatHeadRows rows) { return Head(rows, first_token, key_head, size_); };
    keys_.load(head_of(forward_.key), keys);
    values_.load(head_of(forward_.value), keys);
    key_gradients_.zero_rows(keys.count);
    value_gradients_.zero_rows(keys.count);
    for (int head = key_head * forward_.heads_per_key; head < (key_head + 1) * forward_.heads_per_key; ++head) {
      float* bias_sums = args_.bias_gradient_parts;
      if (bias_sums != nullptr) bias_sums += (chunk_index * forward_.heads + head) * (2 * forward_.bias_reach + 1);
      for (int tile = 0; tile < queries.tiles(); ++tile) {
        if (sees(forward_.visible, queries.tile(tile), keys)) {
          add_queries(sequence, head, queries.tile(tile), keys, bias_sums);
        }
      }
    }
    key_gradients_.add_to(head_of(args_.key_gradient), keys, forward_.scale);
    value_gradients_.add_to(head_of(args_.value_gradient), keys, 1);
  }

 private:
  /// A tile of queries against the loaded chunk of keys.
  void add_queries(int sequence, int head, Positions queries, Positions keys, float* bias_sums) {
    const int first_token = forward_.query_offsets[sequence];
    const auto head_of = [&](FloatHeadRows rows) { return Head(rows, first_token, head, size_); };
    queries_.load(head_of(forward_.query), queries);
    out_gradients_.load(head_of(args_.out_gradient), queries);
    scaled_queries_.load_transposed(head_of(forward_.query), queries, forward_.scale);
    transposed_out_gradients_.load_transposed(head_of(args_.out_gradient), queries, 1);
    query_gradients_.zero_rows(queries.count);
    totals_.log_sums.fill(INFINITY);  // The padding gets weights of 0.
    const int64_t first_total = int64_t{head} * forward_.query_offsets.back() + first_token + queries.first;
    for (int query = 0; query < queries.count; ++query) {
      totals_.log_sums[query] = static_cast<float>(forward_.log_sums[first_total + query] * std::numbers::ln2);
      totals_.row_dots[query] = args_.row_dots[first_total + query];
    }
    for (int tile = 0; tile < keys.tiles(); ++tile) {
      if (sees(forward_.visible, queries, keys.tile(tile))) {
        add_tile({forward_, sequence, head, queries, keys.tile(tile)}, tile * kTile, bias_sums);
      }
    }
    query_gradients_.add_to(head_of(args_.query_gradient), queries, forward_.scale);
  }

  /// The tile's keys start at `key_row` of the loaded chunk.
  void add_tile(const ScoreTile& tile, int key_row, float* bias_sums) const {
    const int queries = tile.queries.count;
    const int keys = tile.keys.count;
    float* weights = weights_.row(0);
    float* gradients = gradients_.row(0);
    float* factors = factors_.row(0);

    tile.write_scores(keys_.from_row(key_row), scaled_queries_.row(0), weights, slopes_.row(0));
    write_tile_product({values_.from_row(key_row), transposed_out_gradients_.row(0), gradients, kTile, keys,
                        tile.queries.padded(), size_});
    if (forward_.dropout.active()) {
      tile.write_dropout_factors(factors);
      tile.multiply(gradients, factors);
    }
    softmax_backward(tile, totals_, weights, gradients);
    if (forward_.dropout.active()) tile.multiply(weights, factors);
    if (bias_sums != nullptr) tile.add_bias_gradient(gradients, bias_sums);
    if (forward_.soft_cap != 0) tile.multiply(gradients, slopes_.row(0));

    const int width = keys_.columns();
    add_tile_product(
        {weights_.from_row(0), out_gradients_.row(0), value_gradients_.row(key_row), width, keys, width, queries});
    add_tile_product(
        {gradients_.from_row(0), queries_.row(0), key_gradients_.row(key_row), width, keys, width, queries});
    add_tile_product({gradients_.from_row(0).transposed(), keys_.row(key_row), query_gradients_.row(0), width, queries,
                      width, keys});
  }

  const CpuAttentionBackward& args_;
  const CpuAttentionForward& forward_;
  const int size_ = forward_.head_size;

  Buffer keys_{kCpuAttentionChunk, size_}, values_{kCpuAttentionChunk, size_};
  Buffer key_gradients_{kCpuAttentionChunk, size_}, value_gradients_{kCpuAttentionChunk, size_};

  Buffer queries_{kTile, size_}, out_gradients_{kTile, size_}, query_gradients_{kTile, size_};
  Buffer scaled_queries_{size_, kTile}, transposed_out_gradients_{size_, kTile};
  SoftmaxTotals totals_{};

  // Laid out as ScoreTile says.
  Buffer weights_{kTile, kTile}, gradients_{kTile, kTile}, factors_{kTile, kTile}, slopes_{kTile, kTile};
};

/// The most chunks by which one side's chunk can lie ahead of the other's, if its positions lie at most `reach` ahead.
int farthest_chunk(std::span<const int32_t> offsets, int reach) {
  int longest = 0;
  for (size_t index = 1; index < offsets.size(); ++index) {
    longest = std::max(longest, offsets[index] - offsets[index - 1]);
  }
  return std::min(ceil_div(longest, kCpuAttentionChunk) - 1, ceil_div(reach, kCpuAttentionChunk));
}

}  // namespace
}  // namespace cpu_attention

void run(const CpuAttentionBackward& args) {
  const CpuAttentionForward& forward = args.forward;
  const std::vector<cpu_attention::QueryChunk> chunks = cpu_attention::query_chunks(forward.query_offsets);
  const int key_heads = forward.heads / forward.heads_per_key;
  const int first_distance = -cpu_attention::farthest_chunk(forward.query_offsets, forward.visible.before);
  const int last_distance = cpu_attention::farthest_chunk(forward.key_offsets, forward.visible.after);
#pragma omp parallel
  {
    cpu_attention::Backward backward(args);
#pragma omp for nowait
    for (int token = 0; token < forward.query_offsets.back(); ++token) cpu_attention::prepare_query(args, token);
#pragma omp for
    for (int token = 0; token < forward.key_offsets.back(); ++token) cpu_attention::prepare_key(args, token);
    for (int distance = first_distance; distance <= last_distance; ++distance) {
#pragma omp for schedule(dynamic)
      for (int64_t task = 0; task < std::ssize(chunks) * key_heads; ++task) {
        const int64_t chunk = task / key_heads;
        backward.add_gradients(chunks[chunk], chunk, static_cast<int>(task % key_heads), distance);
      }
    }
  }
}

}  // namespace ckpt::kernels
