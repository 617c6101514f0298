#include "ops/kernels/general_attention.h"

#include "ops/cuda/attention/hopper_cores.cuh"
#include "ops/cuda/attention/launch.cuh"
#include "ops/cuda/attention/portable_cores.cuh"
#include "ops/cuda/general_attention/key_side.cuh"
#include "ops/cuda/general_attention/query_side.cuh"
#include "ops/kernels/machine_code.h"

namespace ckpt::kernels {
namespace {

/// The forward pass and the gradient of the values own one tile a group, and the other two gradients own two.
template <typename OneTile, typename TwoTiles>
struct Plans {
  static void launch(const GeneralAttentionForward& args, GpuStream stream) {
    const AttentionForward& shape = args.pass;
    launch_over_rows<OneTile>(general_forward<OneTile>, args, shape, shape.longest_query, shape.heads,
                              sweep_shared_bytes<OneTile>(1), stream);
  }

  static void launch(const GeneralAttentionBackward& args, GpuStream stream) {
    const AttentionForward& shape = args.pass.forward;
    const int key_heads = shape.heads / shape.heads_per_key;
    launch_over_rows<TwoTiles>(general_query_gradient<TwoTiles>, args, shape, shape.longest_query, shape.heads,
                               sweep_shared_bytes<TwoTiles>(2), stream);
    launch_over_rows<TwoTiles>(general_key_gradient<TwoTiles>, args, shape, shape.longest_key, key_heads,
                               sweep_shared_bytes<TwoTiles>(2), stream);
    launch_over_rows<OneTile>(general_value_gradient<OneTile>, args, shape, shape.longest_key, key_heads,
                              sweep_shared_bytes<OneTile>(1), stream);
  }
};

// Plan<cores, head size, groups, stages, resident blocks>. These are chosen to fit, and have not been timed.
template <typename Cores, int kHead>
using Narrow = Plans<Plan<Cores, kHead, 1, 2, 2>, Plan<Cores, kHead, 1, 2, 2>>;
using Hopper256 = Plans<Plan<HopperCores, 256, 1, 2, 2>, Plan<HopperCores, 256, 2, 2, 1>>;
using Portable256 = Plans<Plan<PortableCores, 256, 1, 2, 1>, Plan<PortableCores, 256, 1, 1, 1>>;

template <typename Cores, typename Widest, typename Args>
void launch_for_head(const Args& args, int head_size, GpuStream stream) {
  if (head_size <= 64) {
    Narrow<Cores, 64>::launch(args, stream);
  } else if (head_size <= 128) {
    Narrow<Cores, 128>::launch(args, stream);
  } else {
    Widest::launch(args, stream);
  }
}

template <typename Args>
void launch_planned(const Args& args, const AttentionForward& shape, GpuStream stream) {
  if (runs_sm90a_code() && !shape.portable) {
    launch_for_head<HopperCores, Hopper256>(args, shape.head_size, stream);
  } else {
    launch_for_head<PortableCores, Portable256>(args, shape.head_size, stream);
  }
}

}  // namespace

void launch(const GeneralAttentionForward& args, GpuStream stream) {
  launch_planned(args, args.pass, stream);
}

void launch(const GeneralAttentionBackward& args, GpuStream stream) {
  launch_planned(args, args.pass.forward, stream);
}

}  // namespace ckpt::kernels
