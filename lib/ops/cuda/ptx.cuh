#pragma once

#include <cuda_fp8.h>
#include <cuda_runtime.h>

#include <cstdint>

// Every PTX instruction that the kernels use, one function each, and what differs between architectures. The tests'
// emulated GPU replaces this header, so no other file may hold `asm` or test `__CUDA_ARCH__` for a feature.
// A `shared` parameter is an address from `shared_address`.

namespace ckpt::kernels::ptx {

/// The threads that one multiprocessor can hold.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ / 100 == 10
inline constexpr int kResidentThreads = 2048;
#else
inline constexpr int kResidentThreads = 1536;
#endif

/// Ends the kernel with an error.
__device__ inline void trap() {
  __trap();
}

/// Rounds to nearest even; `low` takes the lower address.
__device__ inline uint32_t pack_bf16(float low, float high) {
  uint32_t packed = 0;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(high), "f"(low));
  return packed;
}

/// Four values as E4M3 or E5M2, rounded to nearest even and at most to the largest finite value. It is one instruction
/// a pair from sm_89 on.
template <bool kE5m2>
__device__ uint32_t pack_fp8(const float* values) {
  constexpr __nv_fp8_interpretation_t kFormat = kE5m2 ? __NV_E5M2 : __NV_E4M3;
  return __nv_cvt_float2_to_fp8x2({values[0], values[1]}, __NV_SATFINITE, kFormat) |
         uint32_t{__nv_cvt_float2_to_fp8x2({values[2], values[3]}, __NV_SATFINITE, kFormat)} << 16;
}

__device__ inline float exp2_approx(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float tanh_approx(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Nibble i of `selector` picks byte i of the result from the eight of `first` and `second`. If the nibble's top
/// bit is set, the byte is filled with the sign of the picked one.
__device__ inline uint32_t permute_bytes(uint32_t first, uint32_t second, uint32_t selector) {
  uint32_t result = 0;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(first), "r"(second), "r"(selector));
  return result;
}

/// Waits until `kThreads` threads have reached the barrier of that number. `__syncthreads` has number 0.
template <int kThreads>
__device__ void named_barrier(int number) {
  asm volatile("bar.sync %0, %1;" ::"r"(number), "n"(kThreads) : "memory");
}

__device__ inline char* dynamic_shared_memory() {
  extern __shared__ char shared_memory[];
  return shared_memory;
}

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Starts filling 16 bytes of shared memory: `bytes` of them from global memory, and the rest with zeros.
__device__ inline void cp_async_16(uint32_t shared, const void* from, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(from), "r"(bytes) : "memory");
}

__device__ inline void cp_async_4(uint32_t shared, const void* from, int bytes) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared), "l"(from), "r"(bytes) : "memory");
}

/// Waits for this thread's copies. Other threads see them after a barrier.
__device__ inline void cp_async_wait_all() {
  asm volatile("cp.async.wait_all;" ::: "memory");
}

/// Loads four 8 by 8 matrices of 16-bit elements. Lane l gives the address of row l % 8 of matrix l / 8, and gets
/// from each the two elements at row l / 4 and column 2 * (l % 4), counted after any transposition.
template <bool kTransposed>
__device__ void ldmatrix(uint32_t (&to)[4], uint32_t shared) {
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared)
                 : "memory");
  }
}

/// Transposes the 8 by 8 matrix of 16-bit elements that a warp holds as `ldmatrix` leaves it.
__device__ inline uint32_t movmatrix(uint32_t word) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
  return word;
}

/// A warp's 16 by 8 `sums` += 16 by 16 `left` * 16 by 8 `right`, in bf16. A lane holds 4 sums, and 4 and 2 words.
__device__ inline void mma(float* sums, const uint32_t* left, const uint32_t* right) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]));
}

// The rest exists only in machine code for sm_90a. A `wgmma` is a 64 by 16 by 64 product in bf16, by four warps. It
// runs in the background, and takes operands in shared memory as 64-bit descriptors.

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline constexpr bool kCompilesWgmma = true;
#else
inline constexpr bool kCompilesWgmma = false;
#endif

#define CKPT_FOUR(kind, f, i) kind((f)[i]), kind((f)[(i) + 1]), kind((f)[(i) + 2]), kind((f)[(i) + 3])
#define CKPT_SUMS(kind, f)                                                                                             \
  CKPT_FOUR(kind, f, 0), CKPT_FOUR(kind, f, 4), CKPT_FOUR(kind, f, 8), CKPT_FOUR(kind, f, 12), CKPT_FOUR(kind, f, 16), \
      CKPT_FOUR(kind, f, 20), CKPT_FOUR(kind, f, 24), CKPT_FOUR(kind, f, 28)
#define CKPT_WGMMA                                                                                                  \
  "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 "                                                           \
  "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, " \
  "%24, %25, %26, %27, %28, %29, %30, %31}"

/// out = left * transpose(right). The flags at the end: add to the result; the signs of the operands; transpose them.
__device__ inline void wgmma_set(float (&out)[32], uint64_t left, uint64_t right) {
  asm volatile(CKPT_WGMMA ", %32, %33, 0, 1, 1, 0, 0;" : CKPT_SUMS("=f", out) : "l"(left), "l"(right));
}

/// sums += left * transpose(right)
__device__ inline void wgmma_add(float (&sums)[32], uint64_t left, uint64_t right) {
  asm volatile(CKPT_WGMMA ", %32, %33, 1, 1, 1, 0, 0;" : CKPT_SUMS("+f", sums) : "l"(left), "l"(right));
}

/// sums += left * right, with `left` in four registers a thread, as for `mma`.
__device__ inline void wgmma_add_from_registers(float (&sums)[32], const uint32_t* left, uint64_t right) {
  asm volatile(CKPT_WGMMA ", {%32, %33, %34, %35}, %36, 1, 1, 1, 1;"
               : CKPT_SUMS("+f", sums)
               : CKPT_FOUR("r", left, 0), "l"(right));
}

/// Must come between other uses of a product's registers and its start.
__device__ inline void wgmma_fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

/// Makes one group of the products started since the last call.
__device__ inline void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits for all but the latest `kStillRunning` groups.
template <int kStillRunning>
__device__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kStillRunning) : "memory");
}

/// Makes this thread's writes to shared memory visible to products started after the next barrier.
__device__ inline void fence_proxy_async() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Stops the compiler from moving uses of these registers across this point.
__device__ inline void pin(float (&values)[32]) {
  asm volatile("" : CKPT_SUMS("+f", values)::"memory");
}

__device__ inline void pin(uint32_t& word) {
  asm volatile("" : "+r"(word)::"memory");
}

#undef CKPT_WGMMA
#undef CKPT_SUMS
#undef CKPT_FOUR

}  // namespace ckpt::kernels::ptx
