#pragma once

#include <cstdint>

#include "cuda_runtime.h"
#include "emulator/grid.h"

// The host's twin of lib/ops/cuda/ptx.cuh, which says what each function does. It comes first on the include path.

namespace ckpt::emulator {

void load_matrices(uint32_t (&to)[4], uint32_t shared, bool transposed);
void wait_for_products(int still_running);
uint32_t round_to_fp8(float value, bool e5m2);

}  // namespace ckpt::emulator

namespace ckpt::kernels::ptx {

inline constexpr int kResidentThreads = 2048;
inline constexpr bool kCompilesWgmma = true;

void trap();

uint32_t pack_bf16(float low, float high);

template <bool kE5m2>
uint32_t pack_fp8(const float* values) {
  uint32_t packed = 0;
  for (int index = 0; index < 4; ++index) packed |= emulator::round_to_fp8(values[index], kE5m2) << 8 * index;
  return packed;
}

float exp2_approx(float x);
uint32_t permute_bytes(uint32_t first, uint32_t second, uint32_t selector);

template <int kThreads>
void named_barrier(int number) {
  emulator::wait_at_barrier(number, kThreads);
}

char* dynamic_shared_memory();
uint32_t shared_address(const void* pointer);

void cp_async_16(uint32_t shared, const void* from, int bytes);
void cp_async_4(uint32_t shared, const void* from, int bytes);
void cp_async_wait_all();

template <bool kTransposed>
void ldmatrix(uint32_t (&to)[4], uint32_t shared) {
  emulator::load_matrices(to, shared, kTransposed);
}

uint32_t movmatrix(uint32_t word);
void mma(float* sums, const uint32_t* left, const uint32_t* right);

void wgmma_set(float (&out)[32], uint64_t left, uint64_t right);
void wgmma_add(float (&sums)[32], uint64_t left, uint64_t right);
void wgmma_add_from_registers(float (&sums)[32], const uint32_t* left, uint64_t right);
void wgmma_fence();
void wgmma_commit();

template <int kStillRunning>
void wgmma_wait() {
  emulator::wait_for_products(kStillRunning);
}

void fence_proxy_async();

inline void pin(float (& /*values*/)[32]) {}
inline void pin(uint32_t& /*word*/) {}

}  // namespace ckpt::kernels::ptx
