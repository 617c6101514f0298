#pragma once

#include "ops/cuda/general_attention/sweep.cuh"

// The two kernels whose blocks own keys. The gradients of keys and of values have one each, since with heads of 256
// either takes half of a thread's registers. In both, the query heads that share the keys take turns.

namespace ckpt::kernels {

/// The log sums and the row dots of a streamed tile of queries, in shared memory.
struct QueryStatistics {
  float* floats;

  template <typename Plan>
  __device__ void start_copy(const AttentionBackward& args, const Place<Plan>& place, int tile) const {
    if (threadIdx.x >= 2 * kTile) return;
    const int query = tile * kTile + threadIdx.x % kTile;
    const float* source = threadIdx.x < kTile ? args.forward.log_sums : args.row_dots;
    start_float_copy(floats + threadIdx.x, source + place.first_statistic(args.forward) + query, query < place.queries);
  }

  /// Of the query in whose column a fragment's element is.
  __device__ float log_sum(int element) const { return floats[own_column() + column_step(element)]; }
  __device__ float row_dot(int element) const { return floats[kTile + own_column() + column_step(element)]; }
};

template <typename Plan>
__global__ void __launch_bounds__(Plan::kThreads, Plan::kBlocks)
    general_key_gradient(GeneralAttentionBackward general) {
  using Cores = typename Plan::Cores;
  if constexpr (Cores::kCompiled) {
    constexpr int kPanels = Plan::kPanels;
    const AttentionBackward& args = general.pass;
    const AttentionForward& forward = args.forward;
    Sweep<Plan, true> sweep(forward, general.rule);
    if (sweep.idle()) return;

    char* key_tile = aligned_shared_memory() + 2 * sweep.place.group * Plan::kTileBytes;
    char* value_tile = key_tile + Plan::kTileBytes;
    char* buffers = aligned_shared_memory() + 2 * Plan::kGroups * Plan::kTileBytes;
    const QueryStatistics statistics{reinterpret_cast<float*>(buffers + Plan::kStages * Plan::kTileBytes)};
    const auto pairs = tile_pairs<Plan>(
        buffers,
        [&](char* to, int tile) {
          sweep.query_side(args.out_gradient).template start_copy<kPanels, Plan::kThreads>(to, tile * kTile);
        },
        [&](char* to, int tile) {
          sweep.query_side(forward.query).template start_copy<kPanels, Plan::kThreads>(to, tile * kTile);
          statistics.start_copy(args, sweep.place, tile);
        });
    sweep.key_side(forward.key).template start_copy<kPanels, kGroupThreads>(key_tile, sweep.first_row);
    sweep.key_side(forward.value).template start_copy<kPanels, kGroupThreads>(value_tile, sweep.first_row);

    Fragment key_gradient[kPanels] = {};
    for (int turn = 0; turn < forward.heads_per_key; ++turn, ++sweep.place.head) {
      pairs.begin(sweep.first_tile);
      for (int tile = sweep.first_tile; tile < sweep.end_tile; ++tile) {
        Fragment gradients;
        Cores::template start_scores<kPanels>(gradients, value_tile, pairs.await_first(tile));
        const KeepMask keep = sweep.keep_mask(forward.dropout, tile);
        Cores::template finish<0>(gradients);
#pragma unroll
        for (int element = 0; element < 32; ++element) gradients[element] = keep.apply(gradients[element], element);

        const char* query_tile = pairs.await_second(tile, sweep.end_tile);
        Fragment scores;
        Cores::template start_scores<kPanels>(scores, key_tile, query_tile);
        Cores::template finish<0>(scores);
        sweep.cap_and_mask(scores, tile);
#pragma unroll
        for (int element = 0; element < 32; ++element) {
          gradients[element] = fmaf(gradients[element], forward.dropout.scale, -statistics.row_dot(element)) *
                               sweep.slope(scores[element]) *
                               sweep.weight(scores[element], statistics.log_sum(element));
        }
        PackedFragment score_gradients;
        pack_fragment(gradients, score_gradients);
        Cores::start_accumulate(key_gradient, score_gradients, query_tile);
        Cores::template finish<0>(key_gradient);
      }
    }
    __syncthreads();
    sweep.key_side(args.key_gradient).store(key_gradient, {forward.scale, forward.scale}, key_tile, sweep.first_row);
  } else {
    ptx::trap();
  }
}

template <typename Plan>
__global__ void __launch_bounds__(Plan::kThreads, Plan::kBlocks)
    general_value_gradient(GeneralAttentionBackward general) {
  using Cores = typename Plan::Cores;
  if constexpr (Cores::kCompiled) {
    constexpr int kPanels = Plan::kPanels;
    const AttentionBackward& args = general.pass;
    const AttentionForward& forward = args.forward;
    Sweep<Plan, true> sweep(forward, general.rule);
    if (sweep.idle()) return;

    char* key_tile = aligned_shared_memory() + sweep.place.group * Plan::kTileBytes;
    char* buffers = aligned_shared_memory() + Plan::kGroups * Plan::kTileBytes;
    const QueryStatistics statistics{reinterpret_cast<float*>(buffers + Plan::kStages * Plan::kTileBytes)};
    const auto pairs = tile_pairs<Plan>(
        buffers,
        [&](char* to, int tile) {
          sweep.query_side(forward.query).template start_copy<kPanels, Plan::kThreads>(to, tile * kTile);
          statistics.start_copy(args, sweep.place, tile);
        },
        [&](char* to, int tile) {
          sweep.query_side(args.out_gradient).template start_copy<kPanels, Plan::kThreads>(to, tile * kTile);
        });
    sweep.key_side(forward.key).template start_copy<kPanels, kGroupThreads>(key_tile, sweep.first_row);

    Fragment value_gradient[kPanels] = {};
    for (int turn = 0; turn < forward.heads_per_key; ++turn, ++sweep.place.head) {
      pairs.begin(sweep.first_tile);
      for (int tile = sweep.first_tile; tile < sweep.end_tile; ++tile) {
        Fragment scores;
        Cores::template start_scores<kPanels>(scores, key_tile, pairs.await_first(tile));
        const KeepMask keep = sweep.keep_mask(forward.dropout, tile);
        Cores::template finish<0>(scores);
        sweep.cap_and_mask(scores, tile);
#pragma unroll
        for (int element = 0; element < 32; ++element) {
          scores[element] = sweep.weight(scores[element], statistics.log_sum(element));
        }
        PackedFragment weights;
        pack_fragment(scores, weights);
        keep.apply(weights);
        Cores::start_accumulate(value_gradient, weights, pairs.await_second(tile, sweep.end_tile));
        Cores::template finish<0>(value_gradient);
      }
    }
    __syncthreads();
    sweep.key_side(args.value_gradient)
        .store(value_gradient, {forward.dropout.scale, forward.dropout.scale}, key_tile, sweep.first_row);
  } else {
    ptx::trap();
  }
}

}  // namespace ckpt::kernels
