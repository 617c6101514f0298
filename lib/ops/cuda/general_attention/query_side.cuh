#pragma once

#include "ops/cuda/attention/forward.cuh"
#include "ops/cuda/general_attention/sweep.cuh"

// The two kernels whose blocks own queries.

namespace ckpt::kernels {

template <typename Plan>
__global__ void __launch_bounds__(Plan::kThreads, Plan::kBlocks) general_forward(GeneralAttentionForward general) {
  using Cores = typename Plan::Cores;
  if constexpr (Cores::kCompiled) {
    constexpr int kPanels = Plan::kPanels;
    const AttentionForward& args = general.pass;
    const Sweep<Plan, false> sweep(args, general.rule);
    if (sweep.idle()) return;

    char* query_tile = aligned_shared_memory() + sweep.place.group * Plan::kTileBytes;
    const auto pairs = tile_pairs<Plan>(
        aligned_shared_memory() + Plan::kGroups * Plan::kTileBytes,
        [&](char* to, int tile) {
          sweep.key_side(args.key).template start_copy<kPanels, Plan::kThreads>(to, tile * kTile);
        },
        [&](char* to, int tile) {
          sweep.key_side(args.value).template start_copy<kPanels, Plan::kThreads>(to, tile * kTile);
        });
    sweep.query_side(args.query).template start_copy<kPanels, kGroupThreads>(query_tile, sweep.first_row);
    pairs.begin(sweep.first_tile);

    // A window can hide a whole tile from a row, so its largest score starts finite.
    constexpr float kBelowAnyScore = -1e30F;
    RunningSoftmax softmax{{kBelowAnyScore, kBelowAnyScore}, {0, 0}};
    Fragment out[kPanels] = {};
    for (int tile = sweep.first_tile; tile < sweep.end_tile; ++tile) {
      Fragment scores;
      Cores::template start_scores<kPanels>(scores, query_tile, pairs.await_first(tile));
      const KeepMask keep = sweep.keep_mask(args.dropout, tile);
      Cores::template finish<0>(scores);

      sweep.cap_and_mask(scores, tile);
      softmax.absorb(scores, out, sweep.exponent_scale);
      PackedFragment weights;
      pack_fragment(scores, weights);
      keep.apply(weights);
      Cores::start_accumulate(out, weights, pairs.await_second(tile, sweep.end_tile));
      Cores::template finish<0>(out);
    }
    __syncthreads();

#pragma unroll
    for (int half = 0; half < 2; ++half) {
      softmax.sums[half] = lane_sum<4>(softmax.sums[half]);
      const int query = sweep.first_row + own_row() + 8 * half;
      if (own_column() == 0 && query < sweep.own_rows()) {
        args.log_sums[sweep.place.first_statistic(args) + query] =
            softmax.largest[half] * sweep.exponent_scale + log2f(softmax.sums[half]);
      }
    }
    sweep.query_side(args.out).store(out, {args.dropout.scale / softmax.sums[0], args.dropout.scale / softmax.sums[1]},
                                     query_tile, sweep.first_row);
  } else {
    ptx::trap();
  }
}

/// out . out_gradient of one row, by the four lanes that own it; 0 past the end.
__device__ inline float padded_row_dot(const PaddedSlice& out, const PaddedSlice& out_gradient, int row) {
  float dot = 0;
  const int end = row < out.slice.rows ? out.head_size : 0;
  for (int column = lane() % 4 * kVectorWidth; column < end; column += 4 * kVectorWidth) {
    const Vector left = Vector::load(out.slice.row(row) + column);
    const Vector right = Vector::load(out_gradient.slice.row(row) + column);
#pragma unroll
    for (int index = 0; index < kVectorWidth; ++index) dot += left[index] * right[index];
  }
  return lane_sum<4>(dot);
}

/// The first backward kernel: the gradient of the queries, and `row_dots` for that of the keys.
template <typename Plan>
__global__ void __launch_bounds__(Plan::kThreads, Plan::kBlocks)
    general_query_gradient(GeneralAttentionBackward general) {
  using Cores = typename Plan::Cores;
  if constexpr (Cores::kCompiled) {
    constexpr int kPanels = Plan::kPanels;
    const AttentionBackward& args = general.pass;
    const AttentionForward& forward = args.forward;
    const Sweep<Plan, false> sweep(forward, general.rule);
    if (sweep.idle()) return;

    char* query_tile = aligned_shared_memory() + 2 * sweep.place.group * Plan::kTileBytes;
    char* out_gradient_tile = query_tile + Plan::kTileBytes;
    const auto pairs = tile_pairs<Plan>(
        aligned_shared_memory() + 2 * Plan::kGroups * Plan::kTileBytes,
        [&](char* to, int tile) {
          sweep.key_side(forward.value).template start_copy<kPanels, Plan::kThreads>(to, tile * kTile);
        },
        [&](char* to, int tile) {
          sweep.key_side(forward.key).template start_copy<kPanels, Plan::kThreads>(to, tile * kTile);
        });
    const PaddedSlice out_gradient = sweep.query_side(args.out_gradient);
    sweep.query_side(forward.query).template start_copy<kPanels, kGroupThreads>(query_tile, sweep.first_row);
    out_gradient.start_copy<kPanels, kGroupThreads>(out_gradient_tile, sweep.first_row);
    pairs.begin(sweep.first_tile);

    float dots[2];
    float log_sums[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = sweep.first_row + own_row() + 8 * half;
      log_sums[half] =
          query < sweep.own_rows() ? forward.log_sums[sweep.place.first_statistic(forward) + query] : INFINITY;
      dots[half] = padded_row_dot(sweep.query_side(forward.out), out_gradient, query);
    }
    // Then the dots can come from the weights themselves, with none of the rounding of `out`.
    const bool one_tile_has_all_keys = sweep.first_tile + 1 == sweep.end_tile && !general.rule.shares_softmax;

    Fragment query_gradient[kPanels] = {};
    for (int tile = sweep.first_tile; tile < sweep.end_tile; ++tile) {
      Fragment gradients;
      Cores::template start_scores<kPanels>(gradients, out_gradient_tile, pairs.await_first(tile));
      const KeepMask keep = sweep.keep_mask(forward.dropout, tile);
      Cores::template finish<0>(gradients);
#pragma unroll
      for (int element = 0; element < 32; ++element) {
        gradients[element] = keep.apply(gradients[element], element) * forward.dropout.scale;
      }

      const char* key_tile = pairs.await_second(tile, sweep.end_tile);
      Fragment scores;
      Cores::template start_scores<kPanels>(scores, query_tile, key_tile);
      Cores::template finish<0>(scores);
      sweep.cap_and_mask(scores, tile);
      if (one_tile_has_all_keys) {
        dots[0] = dots[1] = 0;
#pragma unroll
        for (int element = 0; element < 32; ++element) {
          dots[row_half(element)] += sweep.weight(scores[element], log_sums[row_half(element)]) * gradients[element];
        }
        for (float& dot : dots) dot = lane_sum<4>(dot);
      }
#pragma unroll
      for (int element = 0; element < 32; ++element) {
        gradients[element] = (gradients[element] - dots[row_half(element)]) * sweep.slope(scores[element]) *
                             sweep.weight(scores[element], log_sums[row_half(element)]);
      }
      PackedFragment score_gradients;
      pack_fragment(gradients, score_gradients);
      Cores::start_accumulate(query_gradient, score_gradients, key_tile);
      Cores::template finish<0>(query_gradient);
    }
    __syncthreads();

#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = sweep.first_row + own_row() + 8 * half;
      if (own_column() == 0 && query < sweep.own_rows()) {
        args.row_dots[sweep.place.first_statistic(forward) + query] = dots[half];
      }
    }
    sweep.query_side(args.query_gradient)
        .store(query_gradient, {forward.scale, forward.scale}, query_tile, sweep.first_row);
  } else {
    ptx::trap();
  }
}

}  // namespace ckpt::kernels
