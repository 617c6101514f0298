#pragma once

#include "ops/kernels/types.h"

/// Compiles a function a second time for AVX2, or for AVX with fused multiply-add, and picks between the two when the
/// program loads.
#ifdef __x86_64__
#define CKPT_VECTORIZED __attribute__((target_clones("avx2", "default")))
#define CKPT_VECTORIZED_WITH_FMA __attribute__((target_clones("fma", "default")))
#else
#define CKPT_VECTORIZED
#define CKPT_VECTORIZED_WITH_FMA
#endif

namespace ckpt::kernels {

/// A vector register of floats, which may be read from any float's address.
using Lanes = float __attribute__((vector_size(kVectorWidth * sizeof(float)), aligned(sizeof(float)), may_alias));

/// Whether an elementwise pass is long enough to pay for waking the other threads.
constexpr bool is_worth_threads(int64_t elements) {
  return elements >= (1 << 15);
}

}  // namespace ckpt::kernels
