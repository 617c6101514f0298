#include "ops/cuda/common.cuh"
#include "ops/kernels/rotary.h"

namespace ckpt::kernels {
namespace {

constexpr int kThreads = 256;

/// A thread takes eight pairs, or 16 neighbouring elements of the part of a head that does not turn.
template <bool kPartial>
__global__ void rotation(Rotation args) {
  const int row_threads = args.width / (2 * kVectorWidth);
  const int64_t token = global_thread() / row_threads;
  if (token >= args.tokens) return;
  const int turned = kPartial ? args.turned : args.head_size;
  const auto pair_in_row = static_cast<int>(global_thread() - token * row_threads) * kVectorWidth;
  const int pair = pair_in_row % (args.head_size / 2);
  const bool turns = !kPartial || pair < turned / 2;
  const int half = turns ? turned / 2 : kVectorWidth;
  const int column = 2 * pair_in_row - (turns ? pair : 0);
  const int64_t element = token * args.width + column;
  Vector low = Vector::load(args.input + element);
  Vector high = Vector::load(args.input + element + half);
  if (turns && column < args.rotated_width) {
    const Vector cosines = Vector::load(args.cos_sin + token * turned + pair);
    const Vector sines = Vector::load(args.cos_sin + token * turned + half + pair);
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
  launch_kernel(args.turned < args.head_size ? rotation<true> : rotation<false>,
                ceil_div(args.tokens * args.width, 2 * kVectorWidth * kThreads), kThreads, stream, args);
}

}  // namespace ckpt::kernels
