#include "ops/kernels/cross_entropy.h"

#include <cfloat>

#include "ops/cuda/common.cuh"
#include "ops/kernels/activation.h"

namespace ckpt::kernels {
namespace {

constexpr int kThreads = 1024;

/// Logits in units of log 2, with padding columns at minus infinity.
__device__ Vector load_logits(const Bf16* row, int column, int classes) {
  Vector logits = Vector::load(row + column);
#pragma unroll
  for (int index = 0; index < kVectorWidth; ++index) {
    logits[index] = column + index < classes ? logits[index] * kLog2E : -INFINITY;
  }
  return logits;
}

__device__ float capped(float logit, float cap) {
  return logit == -INFINITY ? logit : cap * quick_tanh(__fdividef(logit, cap));
}

/// Caps the results of `load_logits` in place, and returns the cap's derivative for each.
__device__ Vector apply_soft_cap(Vector& logits, float soft_cap) {
  Vector slopes{};
#pragma unroll
  for (int index = 0; index < kVectorWidth; ++index) {
    logits[index] = capped(logits[index], soft_cap * kLog2E);
    const float share = __fdividef(logits[index], soft_cap * kLog2E);
    slopes[index] = fmaxf(0, 1 - share * share);
  }
  return slopes;
}

/// One block a row. The first pass finds the softmax's denominator; the second finds the row still in the L2 cache.
template <bool kCapped>
__global__ void __launch_bounds__(kThreads, ptx::kResidentThreads / kThreads) cross_entropy(CrossEntropy<Bf16> args) {
  __shared__ float max_slots[kWarpSize];
  __shared__ float sum_slots[kWarpSize];
  __shared__ float total_slots[kWarpSize];
  Bf16* row = args.logits + int64_t{blockIdx.x} * args.stride;
  const int label = args.labels[blockIdx.x];
  float label_logit = widen(row[label]);
  if constexpr (kCapped) label_logit = capped(label_logit, args.soft_cap);

  float largest = -FLT_MAX;
  float sum = 0;
  float total = 0;
  for (int column = threadIdx.x * kVectorWidth; column < args.classes; column += kThreads * kVectorWidth) {
    Vector logits = load_logits(row, column, args.classes);
    if constexpr (kCapped) apply_soft_cap(logits, args.soft_cap);
    const float previous = largest;
    for (const float logit : logits.at) largest = fmaxf(largest, logit);
    sum *= ptx::exp2_approx(previous - largest);
    for (const float logit : logits.at) sum += ptx::exp2_approx(logit - largest);
    if (args.smoothing == 0) continue;
    for (const float logit : logits.at) total += logit == -INFINITY ? 0 : logit;
  }
  const float row_largest = lane_max(exchange_between_warps(lane_max(largest), -FLT_MAX, max_slots));
  const float log_sum = row_largest + log2f(block_sum(sum * ptx::exp2_approx(largest - row_largest), sum_slots));
  const float spread = args.smoothing / static_cast<float>(args.classes);
  const float target = 1 - args.smoothing;
  if (args.smoothing > 0) total = block_sum(total, total_slots);
  if (threadIdx.x == 0) args.losses[blockIdx.x] = (log_sum - spread * total) / kLog2E - target * label_logit;
  if (args.gradient_scale == 0) return;

  for (int column = threadIdx.x * kVectorWidth; column < args.stride; column += kThreads * kVectorWidth) {
    Vector gradient = load_logits(row, column, args.classes);
    [[maybe_unused]] Vector slopes;
    if constexpr (kCapped) slopes = apply_soft_cap(gradient, args.soft_cap);
#pragma unroll
    for (int index = 0; index < kVectorWidth; ++index) {
      const float excess = column + index < args.classes ? ptx::exp2_approx(gradient[index] - log_sum) - spread : 0;
      gradient[index] = (column + index == label ? excess - target : excess) * args.gradient_scale;
      if constexpr (kCapped) gradient[index] *= slopes[index];
    }
    gradient.store(row + column);
  }
}

}  // namespace

void launch(const CrossEntropy<Bf16>& args, GpuStream stream) {
  launch_kernel(args.soft_cap != 0 ? cross_entropy<true> : cross_entropy<false>, args.rows, kThreads, stream, args);
}

}  // namespace ckpt::kernels
