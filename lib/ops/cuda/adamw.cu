#include "ops/kernels/adamw.h"

#include "ops/cuda/common.cuh"

namespace ckpt::kernels {
namespace {

constexpr int kSquaresThreads = 128;
constexpr int kUpdateThreads = 256;

/// The update moves four elements a thread, so that a warp's fp32 accesses are contiguous.
constexpr int kUpdateWidth = 4;

template <typename Element>
struct alignas(sizeof(Element) * kUpdateWidth) Quad {
  Element at[kUpdateWidth];
};

template <typename Element>
__device__ Quad<Element>& quad(Element* buffer, int64_t first) {
  return *reinterpret_cast<Quad<Element>*>(buffer + first);
}

template <typename Element>
__device__ const Quad<Element>& quad(const Element* buffer, int64_t first) {
  return *reinterpret_cast<const Quad<Element>*>(buffer + first);
}

template <typename Gradient>
__device__ const Gradient* elements(const FlatGradient& gradient) {
  if constexpr (std::is_same_v<Gradient, Bf16>) {
    return gradient.bf16;
  } else {
    return gradient.fp32;
  }
}

template <typename Gradient>
__global__ void chunk_squares(ChunkSquares args) {
  __shared__ float slots[kWarpSize];
  const Gradient* chunk = elements<Gradient>(args.gradient) + blockIdx.x * kChunkElements;
  float sum = 0;
#pragma unroll
  for (int first = 0; first < kChunkElements; first += kSquaresThreads * kVectorWidth) {
    const Vector values = Vector::load(chunk + first + threadIdx.x * kVectorWidth);
    for (const float value : values.at) sum += value * value;
  }
  sum = block_sum(sum, slots);
  if (threadIdx.x == 0) args.sums[blockIdx.x] = sum;
}

template <typename Element>
__device__ Quad<float> load_widened(const Element* buffer, int64_t first) {
  const Quad<Element> stored = quad(buffer, first);
  return {{widen(stored.at[0]), widen(stored.at[1]), widen(stored.at[2]), widen(stored.at[3])}};
}

template <typename Gradient>
__global__ void gradient_sum(GradientSum args) {
  const int64_t first = global_thread() * kUpdateWidth;
  const Gradient* parts = elements<Gradient>(args.parts);
  Quad<float> sums = args.first ? load_widened(parts, first) : quad(args.sums, first);
  for (int part = args.first ? 1 : 0; part < args.count; ++part) {
    const Quad<float> values = load_widened(parts + part * args.stride, first);
#pragma unroll
    for (int index = 0; index < kUpdateWidth; ++index) sums.at[index] += values.at[index];
  }
  quad(args.sums, first) = sums;
}

__device__ Quad<float> load_moments(const FlatMoments& moments, int64_t first) {
  return moments.bf16 != nullptr ? load_widened(moments.bf16, first) : quad(moments.fp32, first);
}

/// Rounds with the half of each random word that starts at that bit.
__device__ Quad<Bf16> rounded(const Quad<float>& values, RandomWords words, int bit) {
  return {{round_stochastically(values.at[0], words.x >> bit), round_stochastically(values.at[1], words.y >> bit),
           round_stochastically(values.at[2], words.z >> bit), round_stochastically(values.at[3], words.w >> bit)}};
}

template <bool kSplit, typename Gradient>
__global__ void adamw_update(AdamWUpdate args) {
  const int64_t first = global_thread() * kUpdateWidth;
  const Quad<Gradient> gradients = quad(elements<Gradient>(args.gradient), first);
  Quad<float> first_moments = load_moments(args.first_moments, first);
  Quad<float> second_moments = load_moments(args.second_moments, first);
  Quad<float> weights = kSplit ? Quad<float>{} : quad(args.weights, first);
  Quad<Bf16> values = kSplit ? quad(args.values, first) : Quad<Bf16>{};
  Quad<int16_t> remainders = kSplit ? quad(args.remainders, first) : Quad<int16_t>{};
  const float norm = *args.norm;
  const float clip = args.rule.clip_factor(norm);

#pragma unroll
  for (int index = 0; index < kUpdateWidth; ++index) {
    const float before = kSplit ? SplitMaster{values.at[index], remainders.at[index]}.master() : weights.at[index];
    weights.at[index] = args.rule.apply(before, clip * widen(gradients.at[index]), first_moments.at[index],
                                        second_moments.at[index], first + index < args.decaying_elements);
    values.at[index] = SplitMaster::of(weights.at[index]).value;
    remainders.at[index] = SplitMaster::of(weights.at[index]).remainder;
  }

  if (!isfinite(norm)) return;
  if (args.first_moments.bf16 != nullptr) {
    const RandomWords words = args.rounding.bits((args.first_element + first) / kUpdateWidth);
    quad(args.first_moments.bf16, first) = rounded(first_moments, words, 0);
    quad(args.second_moments.bf16, first) = rounded(second_moments, words, 16);
  } else {
    quad(args.first_moments.fp32, first) = first_moments;
    quad(args.second_moments.fp32, first) = second_moments;
  }
  if (kSplit) {
    quad(args.values, first) = values;
    quad(args.remainders, first) = remainders;
  } else {
    quad(args.weights, first) = weights;
  }
}

}  // namespace

void launch(const ChunkSquares& args, GpuStream stream) {
  launch_kernel(args.gradient.bf16 != nullptr ? chunk_squares<Bf16> : chunk_squares<float>, args.gradient.chunks,
                kSquaresThreads, stream, args);
}

void launch(const GradientSum& args, GpuStream stream) {
  launch_kernel(args.parts.bf16 != nullptr ? gradient_sum<Bf16> : gradient_sum<float>,
                args.parts.chunks * kChunkElements / (kUpdateThreads * kUpdateWidth), kUpdateThreads, stream, args);
}

void launch(const AdamWUpdate& args, GpuStream stream) {
  const auto split = args.gradient.bf16 != nullptr ? adamw_update<true, Bf16> : adamw_update<true, float>;
  const int64_t blocks = args.gradient.chunks * kChunkElements / (kUpdateThreads * kUpdateWidth);
  launch_kernel(args.weights != nullptr ? adamw_update<false, float> : split, blocks, kUpdateThreads, stream, args);
}

}  // namespace ckpt::kernels
