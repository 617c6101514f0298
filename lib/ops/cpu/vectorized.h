#pragma once

/// Compiles a function a second time for AVX2, and picks between the two when the program loads.
#ifdef __x86_64__
#define CKPT_VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define CKPT_VECTORIZED
#endif
