#pragma once

#include "ops/cuda/attention/scores.cuh"

namespace ckpt::kernels {

/// Shared memory: a query tile for each group, a key and a value tile for each stage, and the bias table.
template <typename Plan>
int forward_shared_bytes(const AttentionForward& args) {
  return (Plan::kGroups + 2 * Plan::kStages) * Plan::kTileBytes + bias_width(args) * sizeof(float);
}

/// The running softmax of a thread's two rows. The four lanes that share a row agree on its largest score, and each
/// keeps its own part of the sum until the end.
struct RunningSoftmax {
  float largest[2] = {-INFINITY, -INFINITY};
  float sums[2] = {0, 0};

  /// Turns scores into unnormalised weights, and brings `out` to the same scale as them.
  template <int kPanels>
  __device__ void absorb(Fragment& scores, Fragment (&out)[kPanels], float exponent_scale) {
    float raised[2] = {largest[0], largest[1]};
#pragma unroll
    for (int element = 0; element < 32; ++element) {
      raised[row_half(element)] = fmaxf(raised[row_half(element)], scores[element]);
    }
    float shrink[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      raised[half] = lane_max<4>(raised[half]);
      shrink[half] = ptx::exp2_approx((largest[half] - raised[half]) * exponent_scale);
      largest[half] = raised[half];
      sums[half] *= shrink[half];
    }
#pragma unroll
    for (int element = 0; element < 32; ++element) {
      const int half = row_half(element);
      scores[element] = ptx::exp2_approx(fmaf(scores[element], exponent_scale, -largest[half] * exponent_scale));
      sums[half] += scores[element];
      for (Fragment& panel : out) panel[element] *= shrink[half];
    }
  }
};

template <typename Plan>
__global__ void __launch_bounds__(Plan::kThreads, Plan::kBlocks) attention_forward(AttentionForward args) {
  using Cores = typename Plan::Cores;
  if constexpr (Cores::kCompiled) {
    const Place<Plan> place(args, blockIdx.y);
    if (place.first_block_query() >= place.queries) return;
    const int first_query = place.first_block_query() + place.group * kTile;
    const int own_tiles = first_query < place.queries ? place.visible_key_tiles(args, first_query + kTile) : 0;

    char* query_tile = aligned_shared_memory() + place.group * Plan::kTileBytes;
    char* stages = aligned_shared_memory() + Plan::kGroups * Plan::kTileBytes;
    auto* bias_table = reinterpret_cast<float*>(stages + 2 * Plan::kStages * Plan::kTileBytes);
    const auto key_tile = [&](int stage) { return stages + 2 * stage * Plan::kTileBytes; };
    const auto value_tile = [&](int stage) { return key_tile(stage) + Plan::kTileBytes; };
    const auto start_copies = [&](int tile, int stage) {
      start_tile_copy<Plan::kHeadSize, Plan::kThreads>(key_tile(stage), place.key_side(args.key), tile * kTile);
      start_tile_copy<Plan::kHeadSize, Plan::kThreads>(value_tile(stage), place.key_side(args.value), tile * kTile);
    };
    start_tile_copy<Plan::kHeadSize, kGroupThreads>(query_tile, place.query_side(args.query), first_query);
    start_copies(0, 0);
    load_bias<Plan>(bias_table, args);

    const float exponent_scale = args.scale * kLog2E;
    RunningSoftmax softmax;
    Fragment out[Plan::kPanels] = {};
    const int block_tiles = place.visible_key_tiles(args, place.first_block_query() + Plan::kRows);
    stream_tiles<Plan>(0, block_tiles, start_copies, [&](int tile, int stage) {
      if (tile >= own_tiles) return;
      Fragment scores;
      Cores::template start_scores<Plan::kPanels>(scores, query_tile, key_tile(stage));
      KeepMask keep;
      keep.draw<false>(args.dropout, place, first_query, tile * kTile);
      Cores::template finish<0>(scores);

      bias_and_mask<false>(scores, args, place, bias_table, first_query, tile * kTile);
      softmax.absorb(scores, out, exponent_scale);
      PackedFragment weights;
      pack_fragment(scores, weights);
      keep.apply(weights);
      Cores::start_accumulate(out, weights, value_tile(stage));
      Cores::template finish<0>(out);
    });

    if (own_tiles == 0) return;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      softmax.sums[half] = lane_sum<4>(softmax.sums[half]);
      const int query = first_query + own_row() + 8 * half;
      if (own_column() == 0 && query < place.queries) {
        args.log_sums[place.first_statistic(args) + query] =
            softmax.largest[half] * exponent_scale + log2f(softmax.sums[half]);
      }
    }
    store_tile(out, {args.dropout.scale / softmax.sums[0], args.dropout.scale / softmax.sums[1]}, query_tile,
               place.query_side(args.out), first_query);
  } else {
    ptx::trap();
  }
}

}  // namespace ckpt::kernels
