#include "ops/kernels/norm.h"

#include "ops/cuda/common.cuh"

namespace ckpt::kernels {
namespace {

/// Rows that need no more threads than this get a backward kernel with more registers.
constexpr int kFewThreads = 256;

/// The 1 is added in fp32, since bf16 would round a small gain away.
template <bool kUnitOffset>
__device__ Vector factors_of(uint4 packed_gain) {
  Vector factors = Vector::unpack(packed_gain);
  if constexpr (kUnitOffset) {
    for (float& factor : factors.at) factor += 1;
  }
  return factors;
}

int threads_for(int width) {
  return static_cast<int>(round_up(width / kVectorWidth, kWarpSize));
}

template <bool kUnitOffset>
__global__ void __launch_bounds__(1024, ptx::kResidentThreads / 1024) norm_forward(NormForward args) {
  __shared__ float mean_slots[kWarpSize];
  __shared__ float variance_slots[kWarpSize];
  const int column = threadIdx.x * kVectorWidth;
  const bool inside = column < args.width;
  const int64_t element = int64_t{blockIdx.x} * args.width + column;

  Vector sum{};
  if (inside) {
    uint4 packed = Vector::load_packed(args.stream + element);
    if (args.branch != nullptr) {
      Vector branch = Vector::load(args.branch + element);
      branch.drop(args.dropout, element);
      branch.add(Vector::unpack(packed));
      // The norm is of the rounded sum, which is all that the backward pass will see.
      packed = branch.pack();
      *reinterpret_cast<uint4*>(args.sum + element) = packed;
    }
    sum = Vector::unpack(packed);
  }

  const float share = 1.0F / static_cast<float>(args.width);
  float mean = 0;
  if (args.shift != nullptr) {
    for (const float value : sum.at) mean += value;
    mean = block_sum(mean, mean_slots) * share;
  }
  float squares = 0;
  for (float& value : sum.at) {
    value -= mean;
    squares += value * value;
  }
  const float inverse_deviation = rsqrtf(block_sum(inside ? squares : 0, variance_slots) * share + args.epsilon);
  if (threadIdx.x == 0) reinterpret_cast<float2*>(args.statistics)[blockIdx.x] = {mean, inverse_deviation};
  if (!inside) return;

  const Vector gain = factors_of<kUnitOffset>(Vector::load_packed(args.gain + column));
  Vector normed = args.shift != nullptr ? Vector::load(args.shift + column) : Vector{};
#pragma unroll
  for (int index = 0; index < kVectorWidth; ++index) normed[index] += sum[index] * inverse_deviation * gain[index];
  normed.store(args.normed + element);
}

struct BackwardRow {
  uint4 sum, normed_gradient, sum_gradient;
  float2 statistics;

  __device__ static BackwardRow load(const NormBackward& args, int row, int column) {
    BackwardRow loaded{};
    if (row >= args.rows || column >= args.width) return loaded;
    const int64_t element = int64_t{row} * args.width + column;
    loaded.sum = Vector::load_packed(args.sum + element);
    loaded.normed_gradient = Vector::load_packed(args.normed_gradient + element);
    if (args.sum_gradient != nullptr) loaded.sum_gradient = Vector::load_packed(args.sum_gradient + element);
    loaded.statistics = reinterpret_cast<const float2*>(args.statistics)[row];
    return loaded;
  }
};

/// Block p takes rows p, p + parts, ... and keeps its share of the gain and shift gradients in registers. The next
/// row is on its way from memory while this one is reduced.
template <bool kCentred, int kMostThreads, bool kUnitOffset>
__global__ void __launch_bounds__(kMostThreads, kMostThreads == kFewThreads ? 3 : 1) norm_backward(NormBackward args) {
  __shared__ float2 slots[2][kWarpSize];  // Alternating, so that one barrier a row is enough.
  const int column = threadIdx.x * kVectorWidth;
  const bool inside = column < args.width;
  const uint4 packed_gain = inside ? Vector::load_packed(args.gain + column) : uint4{};
  const float share = 1.0F / static_cast<float>(args.width);
  Vector gain_gradient{};
  Vector shift_gradient{};

  BackwardRow next = BackwardRow::load(args, blockIdx.x, column);
  for (int row = blockIdx.x, turn = 0; row < args.rows; row += args.parts, turn ^= 1) {
    const BackwardRow current = next;
    next = BackwardRow::load(args, row + args.parts, column);
    const Vector gain = factors_of<kUnitOffset>(packed_gain);
    Vector unit = Vector::unpack(current.sum);
    Vector pull = Vector::unpack(current.normed_gradient);
    float2 totals{};  // Of pull * unit, and of pull.
#pragma unroll
    for (int index = 0; index < kVectorWidth; ++index) {
      unit[index] = (unit[index] - current.statistics.x) * current.statistics.y;
      gain_gradient[index] += pull[index] * unit[index];
      if (kCentred) shift_gradient[index] += pull[index];
      pull[index] *= gain[index];
      totals.x += pull[index] * unit[index];
      totals.y += pull[index];
    }
    totals = exchange_between_warps<float2>({lane_sum(totals.x), kCentred ? lane_sum(totals.y) : 0}, {}, slots[turn]);
    const float along_unit = lane_sum(totals.x) * share;
    const float mean_pull = kCentred ? lane_sum(totals.y) * share : 0;
    if (!inside) continue;

    Vector gradient = Vector::unpack(current.sum_gradient);
#pragma unroll
    for (int index = 0; index < kVectorWidth; ++index) {
      gradient[index] += (pull[index] - mean_pull - unit[index] * along_unit) * current.statistics.y;
    }
    const int64_t element = int64_t{row} * args.width + column;
    gradient.store(args.stream_gradient + element);
    if (args.branch_gradient != nullptr) {
      gradient.drop(args.dropout, element);
      gradient.store(args.branch_gradient + element);
    }
  }

  if (!inside) return;
  float* part = args.partial_sums + int64_t{blockIdx.x} * args.width + column;
  gain_gradient.store(part);
  if (kCentred) shift_gradient.store(part + int64_t{args.parts} * args.width);
}

template <int kMostThreads>
auto backward_variant(const NormBackward& args) {
  if (args.unit_offset) return norm_backward<false, kMostThreads, true>;
  return args.centred ? norm_backward<true, kMostThreads, false> : norm_backward<false, kMostThreads, false>;
}

}  // namespace

void launch(const NormForward& args, GpuStream stream) {
  launch_kernel(args.unit_offset ? norm_forward<true> : norm_forward<false>, args.rows, threads_for(args.width), stream,
                args);
}

void launch(const NormBackward& args, GpuStream stream) {
  const int threads = threads_for(args.width);
  launch_kernel(threads <= kFewThreads ? backward_variant<kFewThreads>(args) : backward_variant<1024>(args), args.parts,
                threads, stream, args);
}

}  // namespace ckpt::kernels
