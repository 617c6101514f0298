#pragma once

#include "ops/cuda/attention/scores.cuh"

namespace ckpt::kernels {

/// Sums one group's score gradients along diagonals, which is the gradient of the bias by distance. A thread's two
/// rows are eight apart, so it first adds its own elements that share a diagonal. The 32 strips that result go
/// through shared memory, where each of a tile's 127 diagonals gets a thread that adds them in order.
class DiagonalSums {
 public:
  CKPT_HOST_DEVICE static int shared_floats(const AttentionBackward& args) {
    return args.bias_gradient_parts != nullptr ? kStrips * kStripLength + bias_width(args.forward) + 1 : 0;
  }

  /// `memory` is this group's `shared_floats`. A block-wide barrier must come before each `add` and before `store`.
  __device__ DiagonalSums(const AttentionBackward& args, float* memory, int group)
      : strips_(memory), totals_(memory + kStrips * kStripLength), group_(group) {
    if (args.bias_gradient_parts == nullptr) return;
    for (int index = thread(); index < bias_width(args.forward); index += kGroupThreads) totals_[index] = 0;
  }

  /// `main_diagonal` is the tile's `bias_index`.
  __device__ void add(const Fragment& gradients, int main_diagonal) {
    // Position p of the strip of row r holds diagonal p - 8 - r.
    float* own = strips_ + thread() / 4 * kStripLength + own_column();
#pragma unroll
    for (int step = 0; step <= 8; ++step) {
      float2 pair = step > 0 ? float2{gradients[4 * step - 4], gradients[4 * step - 3]} : float2{};
      if (step < 8) pair = {pair.x + gradients[4 * step + 2], pair.y + gradients[4 * step + 3]};
      *reinterpret_cast<float2*>(own + 8 * step) = pair;
    }
    ptx::named_barrier<kGroupThreads>(group_ + 1);

    const int diagonal = thread() - (kTile - 1);
    float sum = 0;
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      const int position = diagonal + 8 + strip / 8 * 16 + strip % 8;
      if (static_cast<unsigned>(position) < kStripLength) sum += strips_[strip * kStripLength + position];
    }
    if (diagonal < kTile) totals_[main_diagonal + diagonal] += sum;
  }

  __device__ void store(const AttentionBackward& args, int first_query) const {
    const AttentionForward& forward = args.forward;
    const int64_t part = int64_t{blockIdx.z} * ceil_div(forward.longest_query, kTile) + first_query / kTile;
    float* out = args.bias_gradient_parts + (part * forward.heads + blockIdx.y) * bias_width(forward);
    for (int index = thread(); index < bias_width(forward); index += kGroupThreads) out[index] = totals_[index];
  }

 private:
  static constexpr int kStrips = 32;
  static constexpr int kStripLength = kTile + 8;

  __device__ static int thread() { return threadIdx.x % kGroupThreads; }

  float* strips_;
  float* totals_;
  int group_;
};

}  // namespace ckpt::kernels
