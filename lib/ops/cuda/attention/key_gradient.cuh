#pragma once

#include "ops/cuda/attention/scores.cuh"

namespace ckpt::kernels {

/// Shared memory: a key and a value tile for each group; for each stage, a query and an output-gradient tile with
/// their log sums and row dots; and the bias table.
template <typename Plan>
int key_gradient_shared_bytes(const AttentionBackward& args) {
  return 2 * (Plan::kGroups + Plan::kStages) * Plan::kTileBytes +
         (2 * Plan::kStages * kTile + bias_width(args.forward)) * sizeof(float);
}

/// The second backward kernel: the gradients of keys and values. Its score tiles have keys down and queries across.
template <typename Plan>
__global__ void __launch_bounds__(Plan::kThreads, Plan::kBlocks) attention_key_gradient(AttentionBackward args) {
  using Cores = typename Plan::Cores;
  if constexpr (Cores::kCompiled) {
    const AttentionForward& forward = args.forward;
    Place<Plan> place(forward, blockIdx.y * forward.heads_per_key);
    const int first_block_key = blockIdx.x * Plan::kRows;
    if (first_block_key >= place.keys) return;
    const int first_key = first_block_key + place.group * kTile;

    char* key_tile = aligned_shared_memory() + 2 * place.group * Plan::kTileBytes;
    char* value_tile = key_tile + Plan::kTileBytes;
    char* stages = aligned_shared_memory() + 2 * Plan::kGroups * Plan::kTileBytes;
    auto* floats = reinterpret_cast<float*>(stages + 2 * Plan::kStages * Plan::kTileBytes);
    float* bias_table = floats + 2 * Plan::kStages * kTile;
    const auto query_tile = [&](int stage) { return stages + 2 * stage * Plan::kTileBytes; };
    const auto out_gradient_tile = [&](int stage) { return query_tile(stage) + Plan::kTileBytes; };
    const auto statistics = [&](int stage) { return floats + 2 * stage * kTile; };  // Log sums, then row dots.
    const auto start_copies = [&](int tile, int stage) {
      start_tile_copy<Plan::kHeadSize, Plan::kThreads>(query_tile(stage), place.query_side(forward.query),
                                                       tile * kTile);
      start_tile_copy<Plan::kHeadSize, Plan::kThreads>(out_gradient_tile(stage), place.query_side(args.out_gradient),
                                                       tile * kTile);
      if (threadIdx.x >= 2 * kTile) return;
      const int query = tile * kTile + threadIdx.x % kTile;
      const float* source = threadIdx.x < kTile ? forward.log_sums : args.row_dots;
      start_float_copy(statistics(stage) + threadIdx.x, source + place.first_statistic(forward) + query,
                       query < place.queries);
    };
    const int first_tile = forward.causal ? first_block_key / kTile : 0;
    start_tile_copy<Plan::kHeadSize, kGroupThreads>(key_tile, place.key_side(forward.key), first_key);
    start_tile_copy<Plan::kHeadSize, kGroupThreads>(value_tile, place.key_side(forward.value), first_key);
    start_copies(first_tile, 0);
    load_bias<Plan>(bias_table, forward);

    const float exponent_scale = forward.scale * kLog2E;
    Fragment key_gradient[Plan::kPanels] = {};
    Fragment value_gradient[Plan::kPanels] = {};
    const auto compute = [&](int tile, int stage) {
      const int first_query = tile * kTile;
      if (first_key >= place.keys || (forward.causal && first_query < first_key)) return;
      Fragment scores;
      Fragment gradients;
      Cores::template start_scores<Plan::kPanels>(scores, key_tile, query_tile(stage));
      Cores::template start_scores<Plan::kPanels>(gradients, value_tile, out_gradient_tile(stage));
      KeepMask keep;
      keep.draw<true>(forward.dropout, place, first_query, first_key);
      Cores::template finish<0>(scores, gradients);

      bias_and_mask<true>(scores, forward, place, bias_table, first_query, first_key);
      const auto* log_sums = reinterpret_cast<const float2*>(statistics(stage) + own_column());
      const float2* dots = log_sums + kTile / 2;
      const auto of_column = [](const float2* pairs, int element) {
        const float2 pair = pairs[element / 4 * 4];
        return element % 2 == 0 ? pair.x : pair.y;
      };
#pragma unroll
      for (int element = 0; element < 32; ++element) {
        scores[element] = ptx::exp2_approx(fmaf(scores[element], exponent_scale, -of_column(log_sums, element)));
        gradients[element] = scores[element] * fmaf(keep.apply(gradients[element], element), forward.dropout.scale,
                                                    -of_column(dots, element));
      }
      PackedFragment weights;
      PackedFragment score_gradients;
      pack_fragment(scores, weights);
      keep.apply(weights);
      pack_fragment(gradients, score_gradients);
      Cores::start_accumulate(value_gradient, weights, out_gradient_tile(stage));
      Cores::start_accumulate(key_gradient, score_gradients, query_tile(stage));
      Cores::template finish<0>(key_gradient, value_gradient);
    };
    // The query heads that share these keys take their turns.
    for (int turns = forward.heads_per_key;; ++place.head, start_copies(first_tile, 0)) {
      stream_tiles<Plan>(first_tile, ceil_div(place.queries, kTile), start_copies, compute);
      if (--turns == 0) break;
    }

    store_tile(key_gradient, {forward.scale, forward.scale}, key_tile, place.key_side(args.key_gradient), first_key);
    store_tile(value_gradient, {forward.dropout.scale, forward.dropout.scale}, value_tile,
               place.key_side(args.value_gradient), first_key);
  } else {
    ptx::trap();
  }
}

}  // namespace ckpt::kernels
