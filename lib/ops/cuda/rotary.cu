#include "ops/cuda/common.cuh"
#include "ops/kernels/rotary.h"

namespace ckpt::kernels {
namespace {

constexpr int kThreads = 256;

/// A thread takes eight pairs.
__global__ void rotation(Rotation args) {
  const int row_threads = args.width / (2 * kVectorWidth);
  const int64_t token = global_thread() / row_threads;
  if (token >= args.tokens) return;
  const int half = args.head_size / 2;
  const auto pair_in_row = static_cast<int>(global_thread() - token * row_threads) * kVectorWidth;
  const int pair = pair_in_row % half;
  const int column = 2 * pair_in_row - pair;
  const int64_t element = token * args.width + column;
  Vector low = Vector::load(args.input + element);
  Vector high = Vector::load(args.input + element + half);
  if (column < args.rotated_width) {
    const Vector cosines = Vector::load(args.cos_sin + token * args.head_size + pair);
    const Vector sines = Vector::load(args.cos_sin + token * args.head_size + half + pair);
#pragma unroll
    for (int index = 0; index < kVectorWidth; ++index) {
      const float sine = args.backwards ? -sines[index] : sines[index];
      const float turned_low = low[index] * cosines[index] - high[index] * sine;
      high[index] = high[index] * cosines[index] + low[index] * sine;
      low[index] = turned_low;
    }
  }
  low.store(args.out + element);
  high.store(args.out + element + half);
}

}  // namespace

void launch(const Rotation& args, GpuStream stream) {
  launch_kernel(rotation, ceil_div(args.tokens * args.width, 2 * kVectorWidth * kThreads), kThreads, stream, args);
}

}  // namespace ckpt::kernels
