#pragma once

#include "ops/cuda/attention/forward.cuh"
#include "ops/cuda/attention/key_gradient.cuh"
#include "ops/cuda/attention/query_gradient.cuh"

namespace ckpt::kernels {

/// `rows`, the longest sequence, and `heads` are of the side that the kernel owns. Blocks past a shorter sequence's
/// end return at once.
template <typename Plan, typename Args>
void launch_over_rows(void (*kernel)(Args), const Args& args, const AttentionForward& shape, int rows, int heads,
                      int shared_bytes, GpuStream stream) {
  shared_bytes += kPanelAlignment;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  const dim3 blocks(ceil_div(rows, Plan::kRows), heads, shape.sequences);
  launch_kernel(kernel, blocks, Plan::kThreads, stream, args, shared_bytes);
}

template <typename Plan>
void launch_forward(const AttentionForward& args, GpuStream stream) {
  launch_over_rows<Plan>(attention_forward<Plan>, args, args, args.longest_query, args.heads,
                         forward_shared_bytes<Plan>(args), stream);
}

template <typename Plan>
void launch_query_gradient(const AttentionBackward& args, GpuStream stream) {
  launch_over_rows<Plan>(attention_query_gradient<Plan>, args, args.forward, args.forward.longest_query,
                         args.forward.heads, query_gradient_shared_bytes<Plan>(args), stream);
}

template <typename Plan>
void launch_key_gradient(const AttentionBackward& args, GpuStream stream) {
  launch_over_rows<Plan>(attention_key_gradient<Plan>, args, args.forward, args.forward.longest_key,
                         args.forward.heads / args.forward.heads_per_key, key_gradient_shared_bytes<Plan>(args),
                         stream);
}

}  // namespace ckpt::kernels
