#include "ops/kernels/dropout.h"

#include "ops/cuda/common.cuh"

namespace ckpt::kernels {
namespace {

constexpr int kThreads = 256;

__global__ void dropout_factors(DropoutFactors args) {
  const int64_t group = global_thread();
  if (group < args.groups) args.dropout.factors(group, args.out + group * kVectorWidth);
}

__global__ void attention_dropout_factors(AttentionDropoutFactors args) {
  const int64_t index = global_thread();
  if (index >= int64_t{args.queries} * args.keys) return;
  const auto key = static_cast<int>(index % args.keys);
  const auto query = static_cast<int>(index / args.keys);
  const uint32_t word =
      args.dropout.attention_word(args.sequence, blockIdx.y, args.first_query + query, args.first_key + key);
  args.out[int64_t{blockIdx.y} * args.queries * args.keys + index] = args.dropout.factor(word, key % 2);
}

__global__ void dropout_add(DropoutAdd args) {
  const int64_t element = global_thread() * kVectorWidth;
  if (element >= args.elements) return;
  Vector sum = Vector::load(args.branch + element);
  const Vector residual = args.residual != nullptr ? Vector::load(args.residual + element) : Vector{};
  sum.drop(args.dropout, element);
  sum.add(residual);
  sum.store(args.out + element);
}

}  // namespace

void launch(const DropoutFactors& args, GpuStream stream) {
  launch_kernel(dropout_factors, ceil_div(args.groups, kThreads), kThreads, stream, args);
}

void launch(const AttentionDropoutFactors& args, GpuStream stream) {
  const dim3 blocks(ceil_div(int64_t{args.queries} * args.keys, kThreads), args.heads);
  launch_kernel(attention_dropout_factors, blocks, kThreads, stream, args);
}

void launch(const DropoutAdd& args, GpuStream stream) {
  launch_kernel(dropout_add, ceil_div(args.elements, kThreads * kVectorWidth), kThreads, stream, args);
}

}  // namespace ckpt::kernels
