#pragma once

#include "ops/cuda/attention/tiles.cuh"

namespace ckpt::kernels {

/// PortableCores' products with Hopper's `wgmma`. A group issues them together, they read shared memory themselves,
/// and they run in the background until `finish`, so the kernels put Philox and the exponentials in between.
struct HopperCores {
  static constexpr bool kCompiled = ptx::kCompilesWgmma;

  template <int kPanels>
  __device__ static void start_scores(Fragment& out, const char* left, const char* right) {
    const uint64_t rows = describe(left);
    const uint64_t columns = describe(right);
    ptx::wgmma_fence();
    ptx::wgmma_set(out, rows, columns);
#pragma unroll
    for (int depth = 1; depth < kPanels * 4; ++depth) {
      const int step = (depth / 4 * kPanelBytes + depth % 4 * 32) / kDescriptorUnit;
      ptx::wgmma_add(out, rows + step, columns + step);
    }
    ptx::wgmma_commit();
  }

  template <int kPanels>
  __device__ static void start_accumulate(Fragment (&sums)[kPanels], PackedFragment& left, const char* right) {
    const uint64_t columns = describe(right);
    pin(sums);
    for (uint32_t& pair : left) ptx::pin(pair);
    ptx::wgmma_fence();
#pragma unroll
    for (int depth = 0; depth < 4; ++depth) {
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        const int step = (panel * kPanelBytes + depth * 16 * kPanelRowBytes) / kDescriptorUnit;
        ptx::wgmma_add_from_registers(sums[panel], &left[depth * 4], columns + step);
      }
    }
    ptx::wgmma_commit();
  }

  /// Waits for all but the latest `kStillRunning` products, after which `results` may be read.
  template <int kStillRunning, typename... Results>
  __device__ static void finish(Results&... results) {
    ptx::wgmma_wait<kStillRunning>();
    (pin(results), ...);
  }

  /// Makes this thread's writes to shared memory visible to products started after the next barrier.
  __device__ static void publish_shared_memory() { ptx::fence_proxy_async(); }

 private:
  static constexpr int kDescriptorUnit = 16;

  /// A panel's address, the distance between its runs of eight rows, and its 128-byte permutation.
  __device__ static uint64_t describe(const char* panel) {
    constexpr uint64_t kStride = kPanelAlignment / kDescriptorUnit;
    return (ptx::shared_address(panel) & 0x3ffff) / kDescriptorUnit | kStride << 16 | kStride << 32 | uint64_t{1} << 62;
  }

  __device__ static void pin(Fragment& values) { ptx::pin(values); }

  template <int kPanels>
  __device__ static void pin(Fragment (&panels)[kPanels]) {
    for (Fragment& values : panels) pin(values);
  }
};

}  // namespace ckpt::kernels
