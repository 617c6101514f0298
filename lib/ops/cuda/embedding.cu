#include "ops/kernels/embedding.h"

#include "ops/cuda/common.cuh"

namespace ckpt::kernels {
namespace {

constexpr int kThreads = 64;

/// One block a sorted token. The first of each run of equal ids adds up the run, so a table row has one writer.
__global__ void embedding_gradient(EmbeddingGradient args) {
  const int first = blockIdx.x;
  const int column = (blockIdx.y * kThreads + threadIdx.x) * kVectorWidth;
  const int32_t id = args.sorted_ids[first];
  if (column >= args.width || id == args.skipped_id || (first > 0 && args.sorted_ids[first - 1] == id)) return;
  float* row = args.table_gradient + int64_t{id} * args.width + column;
  Vector sum = Vector::load(row);
  for (int index = first; index < args.tokens && args.sorted_ids[index] == id; ++index) {
    sum.add(Vector::load(args.gradient + args.order[index] * args.width + column));
  }
  sum.store(row);
}

}  // namespace

void launch(const EmbeddingGradient& args, GpuStream stream) {
  const dim3 blocks(args.tokens, ceil_div(args.width, kThreads * kVectorWidth));
  launch_kernel(embedding_gradient, blocks, kThreads, stream, args);
}

}  // namespace ckpt::kernels
