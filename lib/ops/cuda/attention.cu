#include "ops/kernels/attention.h"

#include "ops/cuda/attention/hopper_cores.cuh"
#include "ops/cuda/attention/launch.cuh"
#include "ops/cuda/attention/portable_cores.cuh"
#include "ops/kernels/machine_code.h"

namespace ckpt::kernels {
namespace {

template <typename ForwardPlan, typename QueryPlan, typename KeyPlan>
struct Plans {
  static void launch(const AttentionForward& args, GpuStream stream) { launch_forward<ForwardPlan>(args, stream); }

  static void launch(const AttentionBackward& args, GpuStream stream) {
    launch_query_gradient<QueryPlan>(args, stream);
    launch_key_gradient<KeyPlan>(args, stream);
  }
};

// Plan<cores, head size, groups, stages, resident blocks>. Hopper's are the fastest measured on an H200. The
// portable ones stay within the 99 KiB of shared memory that consumer cards give a block.
using Hopper64 = Plans<Plan<HopperCores, 64, 1, 2, 5>, Plan<HopperCores, 64, 1, 2, 4>, Plan<HopperCores, 64, 1, 2, 3>>;
using Hopper128 =
    Plans<Plan<HopperCores, 128, 2, 2, 2>, Plan<HopperCores, 128, 1, 2, 2>, Plan<HopperCores, 128, 1, 2, 2>>;
using Portable64 =
    Plans<Plan<PortableCores, 64, 1, 2, 3>, Plan<PortableCores, 64, 1, 2, 2>, Plan<PortableCores, 64, 1, 2, 2>>;
using Portable128 =
    Plans<Plan<PortableCores, 128, 1, 2, 2>, Plan<PortableCores, 128, 1, 1, 2>, Plan<PortableCores, 128, 1, 1, 2>>;

template <typename Args>
void launch_planned(const Args& args, const AttentionForward& shape, GpuStream stream) {
  if (runs_sm90a_code() && !shape.portable) {
    shape.head_size == 64 ? Hopper64::launch(args, stream) : Hopper128::launch(args, stream);
  } else {
    shape.head_size == 64 ? Portable64::launch(args, stream) : Portable128::launch(args, stream);
  }
}

}  // namespace

void launch(const AttentionForward& args, GpuStream stream) {
  launch_planned(args, args, stream);
}

void launch(const AttentionBackward& args, GpuStream stream) {
  launch_planned(args, args.forward, stream);
}

}  // namespace ckpt::kernels
