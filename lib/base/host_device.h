#pragma once

/// Marks per-element arithmetic that is written once and compiled for the CPU and the GPU.
#ifdef __CUDACC__
#define CKPT_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define CKPT_HOST_DEVICE inline __attribute__((always_inline))
#endif
