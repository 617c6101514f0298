#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "ops/cuda/ptx.cuh"
#include "ops/kernels/dropout.h"

namespace ckpt::kernels {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kAllLanes = 0xffffffff;
inline constexpr float kLog2E = 1.44269504089F;

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

template <typename Args>
void launch_kernel(void (*kernel)(Args), dim3 blocks, dim3 threads, GpuStream stream, Args args, int shared_bytes = 0) {
  void* arguments[] = {&args};
  check(cudaLaunchKernel(kernel, blocks, threads, arguments, shared_bytes, stream));
}

/// Eight neighbouring elements, widened. Loads and stores are 16 bytes wide and must be aligned to that.
struct Vector {
  float at[kVectorWidth];

  __device__ float& operator[](int index) { return at[index]; }
  __device__ float operator[](int index) const { return at[index]; }

  __device__ static Vector unpack(uint4 packed) {
    const uint32_t words[] = {packed.x, packed.y, packed.z, packed.w};
    Vector vector{};
#pragma unroll
    for (int pair = 0; pair < 4; ++pair) {
      vector[2 * pair] = __uint_as_float(words[pair] << 16);
      vector[2 * pair + 1] = __uint_as_float(words[pair] & 0xffff0000);
    }
    return vector;
  }

  __device__ uint4 pack() const {
    return {ptx::pack_bf16(at[0], at[1]), ptx::pack_bf16(at[2], at[3]), ptx::pack_bf16(at[4], at[5]),
            ptx::pack_bf16(at[6], at[7])};
  }

  __device__ static uint4 load_packed(const Bf16* from) { return *reinterpret_cast<const uint4*>(from); }
  __device__ static Vector load(const Bf16* from) { return unpack(load_packed(from)); }

  __device__ static Vector load(const float* from) {
    const float4 low = reinterpret_cast<const float4*>(from)[0];
    const float4 high = reinterpret_cast<const float4*>(from)[1];
    return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
  }

  __device__ void store(Bf16* to) const { *reinterpret_cast<uint4*>(to) = pack(); }

  __device__ void store(float* to) const {
    reinterpret_cast<float4*>(to)[0] = {at[0], at[1], at[2], at[3]};
    reinterpret_cast<float4*>(to)[1] = {at[4], at[5], at[6], at[7]};
  }

  __device__ void add(const Vector& other) {
#pragma unroll
    for (int index = 0; index < kVectorWidth; ++index) at[index] += other[index];
  }

  /// Applies dropout, given that this vector starts at that element of its tensor.
  __device__ void drop(const Dropout& dropout, int64_t element) {
    if (!dropout.active()) return;
    float factors[kVectorWidth];
    dropout.factors(static_cast<uint64_t>(element) / kVectorWidth, factors);
#pragma unroll
    for (int index = 0; index < kVectorWidth; ++index) at[index] *= factors[index];
  }
};

/// The sum over each aligned run of `kLanes` lanes, the same bits in all of them.
template <int kLanes = kWarpSize>
__device__ float lane_sum(float value) {
#pragma unroll
  for (int distance = kLanes / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

template <int kLanes = kWarpSize>
__device__ float lane_max(float value) {
#pragma unroll
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

/// Hands one value from each warp to every warp: lane w gets warp w's, and the lanes beyond get `filler`.
/// `slots` is shared memory, and may be used again only after another barrier.
template <typename Value>
__device__ Value exchange_between_warps(Value value, Value filler, Value (&slots)[kWarpSize]) {
  const unsigned lane = threadIdx.x % kWarpSize;
  if (lane == 0) slots[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  return lane < blockDim.x / kWarpSize ? slots[lane] : filler;
}

/// The sum over a one-dimensional thread block, in a fixed order.
__device__ inline float block_sum(float value, float (&slots)[kWarpSize]) {
  return lane_sum(exchange_between_warps(lane_sum(value), 0.0F, slots));
}

__device__ inline int64_t global_thread() {
  return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

}  // namespace ckpt::kernels
