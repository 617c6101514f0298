#pragma once

// The part of CUDA's language and runtime that the kernels use, for the host's compiler. The names are CUDA's.
// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier, performance-enum-size)

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>

#define __global__
#define __device__
#define __host__
#define __launch_bounds__(...)
// Blocks run one at a time, so they can share one variable. static_shared.ld gathers these, to be filled with NaN.
#define __shared__ static

struct CUstream_st;

struct dim3 {
  constexpr dim3(unsigned first = 1, unsigned second = 1, unsigned third = 1) : x(first), y(second), z(third) {}
  unsigned x, y, z;
};

struct alignas(8) float2 {
  float x, y;
};

struct alignas(16) float4 {
  float x, y, z, w;
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

/// Of the thread that is running.
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

using std::isfinite;
using std::max;
using std::min;

inline float __uint_as_float(uint32_t bits) {
  return std::bit_cast<float>(bits);
}

inline uint32_t __float_as_uint(float value) {
  return std::bit_cast<uint32_t>(value);
}

inline float __fdividef(float dividend, float divisor) {
  return dividend / divisor;
}

inline float rsqrtf(float x) {
  return 1 / std::sqrt(x);
}

void __syncthreads();
void __syncwarp();

/// Only masks of all lanes are emulated.
uint32_t __shfl_sync(unsigned mask, uint32_t value, int lane);

inline float __shfl_xor_sync(unsigned mask, float value, int distance) {
  return __uint_as_float(__shfl_sync(mask, __float_as_uint(value), static_cast<int>(threadIdx.x % 32) ^ distance));
}

enum cudaError_t { cudaSuccess, cudaErrorInvalidValue, cudaErrorInvalidConfiguration };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };

const char* cudaGetErrorString(cudaError_t error);

namespace ckpt::emulator {

cudaError_t allow_shared_bytes(const void* kernel, int bytes);

/// Queues `call`, for each thread, if a GPU would accept the launch.
cudaError_t launch(const void* kernel, std::function<void()> call, dim3 blocks, dim3 threads, size_t shared_bytes,
                   CUstream_st* stream);

}  // namespace ckpt::emulator

template <typename Args>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Args), cudaFuncAttribute /*attribute*/, int value) {
  return ckpt::emulator::allow_shared_bytes(reinterpret_cast<const void*>(kernel), value);
}

template <typename Args>
cudaError_t cudaLaunchKernel(void (*kernel)(Args), dim3 blocks, dim3 threads, void** arguments, size_t shared_bytes,
                             CUstream_st* stream) {
  const auto call = [kernel, args = *static_cast<Args*>(arguments[0])] { kernel(args); };
  return ckpt::emulator::launch(reinterpret_cast<const void*>(kernel), call, blocks, threads, shared_bytes, stream);
}

// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier, performance-enum-size)
