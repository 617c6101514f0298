#include "ops/kernels/nf4.h"

#include "ops/cuda/common.cuh"

namespace ckpt::kernels {
namespace {

constexpr int kThreads = 256;
constexpr int kWordsPerThread = 4;
constexpr int kWordsPerBlock = kNf4BlockElements / kVectorWidth;

/// A thread turns words of codes into eight elements each.
template <typename Element>
__global__ void widen_nf4(WidenNf4<Element> args) {
  // Each level has a bank of shared memory to itself, so a warp looks up any codes at once.
  __shared__ float levels[kNf4Levels];
  if (threadIdx.x == 0) {
#pragma unroll
    for (int level = 0; level < kNf4Levels; ++level) levels[level] = args.levels.at[level];
  }
  __syncthreads();
#pragma unroll
  for (int turn = 0; turn < kWordsPerThread; ++turn) {
    const int64_t word = (int64_t{blockIdx.x} * kWordsPerThread + turn) * kThreads + threadIdx.x;
    if (word >= args.count * kWordsPerBlock) return;
    const Nf4Block& block = args.blocks[word / kWordsPerBlock];
    const uint32_t codes = block.codes[word % kWordsPerBlock];
    const float scale = block.scale;
    Vector values{};
#pragma unroll
    for (int index = 0; index < kVectorWidth; ++index) values[index] = levels[Nf4Block::code_in(codes, index)] * scale;
    values.store(args.out + word * kVectorWidth);
  }
}

template <typename Element>
void launch_widening(const WidenNf4<Element>& args, GpuStream stream) {
  const int64_t blocks = ceil_div(args.count * kWordsPerBlock, kThreads * kWordsPerThread);
  launch_kernel(widen_nf4<Element>, blocks, kThreads, stream, args);
}

}  // namespace

void launch(const WidenNf4<float>& args, GpuStream stream) {
  launch_widening(args, stream);
}

void launch(const WidenNf4<Bf16>& args, GpuStream stream) {
  launch_widening(args, stream);
}

}  // namespace ckpt::kernels
