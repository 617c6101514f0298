#pragma once

#include "ops/cuda/attention/tiles.cuh"

// The asm text and operands of a whole Fragment.
#define CKPT_FRAGMENT_TEXT                                                                                          \
  "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, " \
  "%24, %25, %26, %27, %28, %29, %30, %31}"
#define CKPT_FOUR(kind, f, i) kind((f)[i]), kind((f)[(i) + 1]), kind((f)[(i) + 2]), kind((f)[(i) + 3])
#define CKPT_FRAGMENT(kind, f)                                                                                         \
  CKPT_FOUR(kind, f, 0), CKPT_FOUR(kind, f, 4), CKPT_FOUR(kind, f, 8), CKPT_FOUR(kind, f, 12), CKPT_FOUR(kind, f, 16), \
      CKPT_FOUR(kind, f, 20), CKPT_FOUR(kind, f, 24), CKPT_FOUR(kind, f, 28)
#define CKPT_WGMMA "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 " CKPT_FRAGMENT_TEXT

namespace ckpt::kernels {

/// PortableCores' products with Hopper's `wgmma`. A group issues them together, they read shared memory themselves,
/// and they run in the background until `finish`, so the kernels put Philox and the exponentials in between.
struct HopperCores {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  static constexpr bool kCompiled = true;
#else
  static constexpr bool kCompiled = false;
#endif

  template <int kPanels>
  __device__ static void start_scores(Fragment& out, const char* left, const char* right) {
    const uint64_t rows = describe(left);
    const uint64_t columns = describe(right);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    // The trailing flags: add to the result; negate neither operand; transpose neither.
    asm volatile(CKPT_WGMMA ", %32, %33, 0, 1, 1, 0, 0;" : CKPT_FRAGMENT("=f", out) : "l"(rows), "l"(columns));
#pragma unroll
    for (int depth = 1; depth < kPanels * 4; ++depth) {
      const int step = (depth / 4 * kPanelBytes + depth % 4 * 32) / kDescriptorUnit;
      asm volatile(CKPT_WGMMA ", %32, %33, 1, 1, 1, 0, 0;"
                   : CKPT_FRAGMENT("+f", out)
                   : "l"(rows + step), "l"(columns + step));
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  template <int kPanels>
  __device__ static void start_accumulate(Fragment (&sums)[kPanels], PackedFragment& left, const char* right) {
    const uint64_t columns = describe(right);
    pin(sums);
    for (uint32_t& pair : left) asm volatile("" : "+r"(pair)::"memory");
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int depth = 0; depth < 4; ++depth) {
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        const int step = (panel * kPanelBytes + depth * 16 * kPanelRowBytes) / kDescriptorUnit;
        // The last flag says that the right operand's rows run along the summed dimension.
        asm volatile(CKPT_WGMMA ", {%32, %33, %34, %35}, %36, 1, 1, 1, 1;"
                     : CKPT_FRAGMENT("+f", sums[panel])
                     : CKPT_FOUR("r", left, depth * 4), "l"(columns + step));
      }
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  /// Waits for all but the latest `kStillRunning` products, after which `results` may be read.
  template <int kStillRunning, typename... Results>
  __device__ static void finish(Results&... results) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kStillRunning) : "memory");
    (pin(results), ...);
  }

  /// Makes this thread's writes to shared memory visible to products started after the next barrier.
  __device__ static void publish_shared_memory() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

 private:
  static constexpr int kDescriptorUnit = 16;

  /// A panel's address, the distance between its runs of eight rows, and its 128-byte permutation.
  __device__ static uint64_t describe(const char* panel) {
    constexpr uint64_t kStride = kPanelAlignment / kDescriptorUnit;
    return (shared_address(panel) & 0x3ffff) / kDescriptorUnit | kStride << 16 | kStride << 32 | uint64_t{1} << 62;
  }

  /// Stops the compiler from moving uses of these registers across this point.
  __device__ static void pin(Fragment& values) { asm volatile("" : CKPT_FRAGMENT("+f", values)::"memory"); }

  template <int kPanels>
  __device__ static void pin(Fragment (&panels)[kPanels]) {
    for (Fragment& values : panels) pin(values);
  }
};

}  // namespace ckpt::kernels

#undef CKPT_WGMMA
#undef CKPT_FRAGMENT
#undef CKPT_FOUR
#undef CKPT_FRAGMENT_TEXT
