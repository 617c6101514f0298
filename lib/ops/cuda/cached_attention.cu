#include <cfloat>

#include "ops/cuda/common.cuh"
#include "ops/kernels/cached_attention.h"

namespace ckpt::kernels {
namespace {

constexpr int kWarps = 16;

/// The columns of one head that a lane holds: pairs `lane`, `lane + 32`, ... Those past the head's end are zero.
template <int kPairs>
struct LaneColumns {
  float2 pairs[kPairs];

  __device__ static int column(int pair) { return 2 * (pair * kWarpSize + threadIdx.x % kWarpSize); }

  __device__ static LaneColumns load(const Bf16* head, int size) {
    LaneColumns loaded{};
#pragma unroll
    for (int pair = 0; pair < kPairs; ++pair) {
      const uint32_t word = column(pair) < size ? *reinterpret_cast<const uint32_t*>(head + column(pair)) : 0;
      loaded.pairs[pair] = {__uint_as_float(word << 16), __uint_as_float(word & 0xffff0000)};
    }
    return loaded;
  }
};

/// One block for each row and head. Its warps share the keys out, each with a running softmax, and then merge.
template <bool kGeneral>
__device__ void attend(const CachedAttention<Bf16>& args) {
  constexpr int kWidest = kGeneral ? kWidestCachedHead : kWidestPlainCachedHead;
  constexpr int kPairs = kWidest / (2 * kWarpSize);
  using Columns = LaneColumns<kPairs>;
  __shared__ float max_slots[kWarpSize];
  __shared__ float sum_slots[kWarpSize];
  __shared__ float2 partial[kWarps][kWidest / 2];
  const int row = blockIdx.x;
  const int head = blockIdx.y;
  const int warp = threadIdx.x / kWarpSize;
  const int length = args.lengths[row];
  const Columns query = Columns::load(args.query(row, head), args.head_size);

  float largest = -FLT_MAX;
  float sum = 0;
  Columns out{};
#pragma unroll 2
  for (int index = warp; index < length; index += kWarps) {
    const Columns key = Columns::load(args.key(row, head, index), args.head_size);
    const Columns value = Columns::load(args.key(row, head, index) + args.key_to_value(), args.head_size);
    float dot = 0;
#pragma unroll
    for (int pair = 0; pair < kPairs; ++pair) {
      dot += query.pairs[pair].x * key.pairs[pair].x + query.pairs[pair].y * key.pairs[pair].y;
    }
    const float uncapped = args.score(lane_sum(dot), head, length - 1 - index);
    const float score = (kGeneral ? args.capped(uncapped) : uncapped) * kLog2E;
    const float shrink = ptx::exp2_approx(largest - fmaxf(largest, score));
    largest = fmaxf(largest, score);
    const float weight = ptx::exp2_approx(score - largest);
    sum = sum * shrink + weight;
#pragma unroll
    for (int pair = 0; pair < kPairs; ++pair) {
      out.pairs[pair] = {out.pairs[pair].x * shrink + weight * value.pairs[pair].x,
                         out.pairs[pair].y * shrink + weight * value.pairs[pair].y};
    }
  }

  const float shrink = ptx::exp2_approx(largest - lane_max(exchange_between_warps(largest, -FLT_MAX, max_slots)));
  const float factor = shrink / lane_sum(exchange_between_warps(sum * shrink, 0.0F, sum_slots));
#pragma unroll
  for (int pair = 0; pair < kPairs; ++pair) {
    partial[warp][Columns::column(pair) / 2] = {out.pairs[pair].x * factor, out.pairs[pair].y * factor};
  }
  __syncthreads();
  if (2 * threadIdx.x >= args.head_size) return;
  float2 total{};
  for (const auto& of_warp : partial) total = {total.x + of_warp[threadIdx.x].x, total.y + of_warp[threadIdx.x].y};
  Bf16* result = args.out + (int64_t{row} * args.heads + head) * args.head_size;
  reinterpret_cast<uint32_t*>(result)[threadIdx.x] = ptx::pack_bf16(total.x, total.y);
}

__global__ void cached_attention(CachedAttention<Bf16> args) {
  attend<false>(args);
}

__global__ void __launch_bounds__(kWarps* kWarpSize) general_cached_attention(CachedAttention<Bf16> args) {
  attend<true>(args);
}

}  // namespace

void launch(const CachedAttention<Bf16>& args, GpuStream stream) {
  launch_kernel(args.is_plain() ? cached_attention : general_cached_attention, dim3(args.rows, args.heads),
                kWarps * kWarpSize, stream, args);
}

}  // namespace ckpt::kernels
