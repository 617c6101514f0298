#include "ops/kernels/column_sum.h"

#include "ops/cuda/common.cuh"

namespace ckpt::kernels {
namespace {

constexpr int kPartialThreads = 64;
constexpr int kFinishThreads = 256;

__global__ void partial_column_sums(PartialColumnSums args) {
  const int64_t column = global_thread() * kVectorWidth;
  if (column >= args.width) return;
  Vector sum{};
#pragma unroll 8
  for (int row = blockIdx.y; row < args.rows; row += args.parts) {
    sum.add(Vector::load(args.input + int64_t{row} * args.width + column));
  }
  sum.store(args.partial_sums + int64_t{blockIdx.y} * args.width + column);
}

/// A block finishes eight columns, with its threads spread over the parts.
__global__ void finish_column_sums(FinishColumnSums args) {
  __shared__ float slots[kVectorWidth][kWarpSize];
  Bf16* out = blockIdx.y == 0 ? args.first : args.second;
  if (out == nullptr) return;
  const int column = blockIdx.x * kVectorWidth;
  const float* parts = args.partial_sums + int64_t{blockIdx.y} * args.parts * args.width + column;
  Vector sum{};
#pragma unroll 4
  for (int part = threadIdx.x; part < args.parts; part += blockDim.x) {
    sum.add(Vector::load(parts + int64_t{part} * args.width));
  }
#pragma unroll
  for (int index = 0; index < kVectorWidth; ++index) sum[index] = block_sum(sum[index], slots[index]);
  if (threadIdx.x == 0) sum.store(out + column);
}

}  // namespace

void launch(const PartialColumnSums& args, GpuStream stream) {
  const dim3 blocks(ceil_div(args.width, kPartialThreads * kVectorWidth), args.parts);
  launch_kernel(partial_column_sums, blocks, kPartialThreads, stream, args);
}

void launch(const FinishColumnSums& args, GpuStream stream) {
  const dim3 blocks(args.width / kVectorWidth, args.second != nullptr ? 2 : 1);
  const int64_t threads = std::min<int64_t>(kFinishThreads, round_up(ceil_div(args.parts, 4), kWarpSize));
  launch_kernel(finish_column_sums, blocks, threads, stream, args);
}

}  // namespace ckpt::kernels
