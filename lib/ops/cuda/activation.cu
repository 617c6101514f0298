#include "ops/kernels/activation.h"

#include "ops/cuda/common.cuh"

namespace ckpt::kernels {
namespace {

constexpr int kThreads = 128;
constexpr int kRowsPerThread = 4;

/// A thread takes the same eight columns of four rows, and asks for all its loads before it uses any.
template <Activation kKind, bool kGated, bool kBackward>
__global__ void __launch_bounds__(kThreads) activation(ActivationPass args) {
  const int column_blocks = ceil_div(args.width, kThreads * kVectorWidth);
  const int column = (blockIdx.x % column_blocks * kThreads + threadIdx.x) * kVectorWidth;
  if (column >= args.width) return;
  const int64_t first_row = int64_t{blockIdx.x / column_blocks} * kRowsPerThread;
  const int input_width = kGated ? 2 * args.width : args.width;

  uint4 inputs[kRowsPerThread]{};
  uint4 multipliers[kRowsPerThread]{};
  uint4 gradients[kRowsPerThread]{};
#pragma unroll
  for (int step = 0; step < kRowsPerThread; ++step) {
    const int64_t row = min(first_row + step, args.rows - 1);
    inputs[step] = Vector::load_packed(args.input + row * input_width + column);
    if (kGated) multipliers[step] = Vector::load_packed(args.input + row * input_width + args.width + column);
    if (kBackward) gradients[step] = Vector::load_packed(args.out_gradient + row * args.width + column);
  }

#pragma unroll
  for (int step = 0; step < kRowsPerThread; ++step) {
    const int64_t row = first_row + step;
    if (row >= args.rows) return;
    const int64_t element = row * args.width + column;
    const Vector input = Vector::unpack(inputs[step]);
    const Vector multiplier = Vector::unpack(multipliers[step]);
    Vector gradient = Vector::unpack(gradients[step]);
    if (kBackward) gradient.drop(args.dropout, element);
    Vector result{};
    Vector multiplier_gradient{};
#pragma unroll
    for (int index = 0; index < kVectorWidth; ++index) {
      const ValueAndSlope activated = activate<kKind>(input[index]);
      result[index] = kBackward ? gradient[index] * activated.slope : activated.value;
      if (kGated) result[index] *= multiplier[index];
      multiplier_gradient[index] = gradient[index] * activated.value;
    }
    if (kBackward) {
      result.store(args.out + row * input_width + column);
      if (kGated) multiplier_gradient.store(args.out + row * input_width + args.width + column);
    } else {
      result.drop(args.dropout, element);
      result.store(args.out + element);
    }
  }
}

using Kernel = void (*)(ActivationPass);

template <Activation kKind>
Kernel variant(const ActivationPass& args) {
  if (args.out_gradient != nullptr) return args.gated ? activation<kKind, true, true> : activation<kKind, false, true>;
  return args.gated ? activation<kKind, true, false> : activation<kKind, false, false>;
}

}  // namespace

void launch(const ActivationPass& args, GpuStream stream) {
  const Kernel by_kind[] = {variant<Activation::kRelu>(args), variant<Activation::kGeluTanh>(args),
                            variant<Activation::kGelu>(args), variant<Activation::kSilu>(args),
                            variant<Activation::kSigmoid>(args)};
  const int64_t blocks = ceil_div(args.rows, kRowsPerThread) * ceil_div(args.width, kThreads * kVectorWidth);
  launch_kernel(by_kind[static_cast<int>(args.kind)], blocks, kThreads, stream, args);
}

}  // namespace ckpt::kernels
