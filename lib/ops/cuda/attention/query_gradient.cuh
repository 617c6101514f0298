#pragma once

#include "ops/cuda/attention/bias_gradient.cuh"

namespace ckpt::kernels {

/// Shared memory: a query and an output-gradient tile for each group, a key and a value tile for each stage, each
/// group's diagonal sums, and the bias table.
template <typename Plan>
int query_gradient_shared_bytes(const AttentionBackward& args) {
  return 2 * (Plan::kGroups + Plan::kStages) * Plan::kTileBytes +
         (Plan::kGroups * DiagonalSums::shared_floats(args) + bias_width(args.forward)) * sizeof(float);
}

/// out . out_gradient of one row, by the four lanes that own it; 0 past the end.
template <int kHeadSize>
__device__ float row_dot(const HeadSlice& out, const HeadSlice& out_gradient, int row) {
  float dot = 0;
  if (row < out.rows) {
#pragma unroll
    for (int step = 0; step < kHeadSize; step += 4 * kVectorWidth) {
      const int column = step + lane() % 4 * kVectorWidth;
      const Vector left = Vector::load(out.row(row) + column);
      const Vector right = Vector::load(out_gradient.row(row) + column);
#pragma unroll
      for (int index = 0; index < kVectorWidth; ++index) dot += left[index] * right[index];
    }
  }
  return lane_sum<4>(dot);
}

/// The same from the weights themselves, which takes a tile that holds all of a row's keys. The rounding of `out` then
/// has no part in it. That matters most with few keys, where one weight can be near 1 and its gradient near 0.
__device__ inline void exact_row_dots(float (&dots)[2], const Fragment& weights, const Fragment& gradients,
                                      float scale) {
  dots[0] = dots[1] = 0;
#pragma unroll
  for (int element = 0; element < 32; ++element) dots[row_half(element)] += weights[element] * gradients[element];
  for (float& dot : dots) dot = lane_sum<4>(dot) * scale;
}

/// The first backward kernel: the gradients of queries and bias, and `row_dots` for the second.
/// With weights w, score gradient = w * (dropout(out_gradient . value) - out . out_gradient).
template <typename Plan>
__global__ void __launch_bounds__(Plan::kThreads, Plan::kBlocks) attention_query_gradient(AttentionBackward args) {
  using Cores = typename Plan::Cores;
  if constexpr (Cores::kCompiled) {
    const AttentionForward& forward = args.forward;
    const Place<Plan> place(forward, blockIdx.y);
    if (place.first_block_query() >= place.queries) return;
    const int first_query = place.first_block_query() + place.group * kTile;
    const int own_tiles = first_query < place.queries ? place.visible_key_tiles(forward, first_query + kTile) : 0;

    char* query_tile = aligned_shared_memory() + 2 * place.group * Plan::kTileBytes;
    char* out_gradient_tile = query_tile + Plan::kTileBytes;
    char* stages = aligned_shared_memory() + 2 * Plan::kGroups * Plan::kTileBytes;
    auto* floats = reinterpret_cast<float*>(stages + 2 * Plan::kStages * Plan::kTileBytes);
    float* bias_table = floats + Plan::kGroups * DiagonalSums::shared_floats(args);
    const auto key_tile = [&](int stage) { return stages + 2 * stage * Plan::kTileBytes; };
    const auto value_tile = [&](int stage) { return key_tile(stage) + Plan::kTileBytes; };
    const auto start_copies = [&](int tile, int stage) {
      start_tile_copy<Plan::kHeadSize, Plan::kThreads>(key_tile(stage), place.key_side(forward.key), tile * kTile);
      start_tile_copy<Plan::kHeadSize, Plan::kThreads>(value_tile(stage), place.key_side(forward.value), tile * kTile);
    };
    const HeadSlice out_gradient = place.query_side(args.out_gradient);
    start_tile_copy<Plan::kHeadSize, kGroupThreads>(query_tile, place.query_side(forward.query), first_query);
    start_tile_copy<Plan::kHeadSize, kGroupThreads>(out_gradient_tile, out_gradient, first_query);
    start_copies(0, 0);

    float dots[2];
    float log_sums[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = first_query + own_row() + 8 * half;
      // An infinite denominator gives rows past the end no weight, and so no part in the bias gradient.
      log_sums[half] = query < place.queries ? forward.log_sums[place.first_statistic(forward) + query] : INFINITY;
      dots[half] = row_dot<Plan::kHeadSize>(place.query_side(forward.out), out_gradient, query);
    }
    load_bias<Plan>(bias_table, forward);
    DiagonalSums diagonal_sums(args, floats + place.group * DiagonalSums::shared_floats(args), place.group);

    const float exponent_scale = forward.scale * kLog2E;
    Fragment query_gradient[Plan::kPanels] = {};
    const int block_tiles = place.visible_key_tiles(forward, place.first_block_query() + Plan::kRows);
    stream_tiles<Plan>(0, block_tiles, start_copies, [&](int tile, int stage) {
      if (tile >= own_tiles) return;
      Fragment scores;
      Fragment gradients;
      Cores::template start_scores<Plan::kPanels>(scores, query_tile, key_tile(stage));
      Cores::template start_scores<Plan::kPanels>(gradients, out_gradient_tile, value_tile(stage));
      KeepMask keep;
      keep.draw<false>(forward.dropout, place, first_query, tile * kTile);
      Cores::template finish<0>(scores, gradients);

      bias_and_mask<false>(scores, forward, place, bias_table, first_query, tile * kTile);
#pragma unroll
      for (int element = 0; element < 32; ++element) {
        scores[element] = ptx::exp2_approx(fmaf(scores[element], exponent_scale, -log_sums[row_half(element)]));
        gradients[element] = keep.apply(gradients[element], element);
      }
      if (own_tiles == 1) exact_row_dots(dots, scores, gradients, forward.dropout.scale);
#pragma unroll
      for (int element = 0; element < 32; ++element) {
        scores[element] *= fmaf(gradients[element], forward.dropout.scale, -dots[row_half(element)]);
      }
      PackedFragment score_gradients;
      pack_fragment(scores, score_gradients);
      Cores::start_accumulate(query_gradient, score_gradients, key_tile(stage));
      if (args.bias_gradient_parts != nullptr)
        diagonal_sums.add(scores, bias_index(forward, first_query, tile * kTile));
      Cores::template finish<0>(query_gradient);
    });

    if (own_tiles == 0) return;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = first_query + own_row() + 8 * half;
      if (own_column() == 0 && query < place.queries)
        args.row_dots[place.first_statistic(forward) + query] = dots[half];
    }
    store_tile(query_gradient, {forward.scale, forward.scale}, query_tile, place.query_side(args.query_gradient),
               first_query);
    if (args.bias_gradient_parts != nullptr) diagonal_sums.store(args, first_query);
  } else {
    ptx::trap();
  }
}

}  // namespace ckpt::kernels
