#pragma once

#include "ops/kernels/types.h"

// NormalFloat 4 (Dettmers and others, 2023) with the codes of bitsandbytes, and without its double quantisation.

namespace ckpt::kernels {

inline constexpr int kNf4BlockElements = 64;
inline constexpr int kNf4Levels = 16;

/// Neighbouring elements of a matrix. Each is `scale` times the level that its code names.
struct Nf4Block {
  float scale;  ///< The largest magnitude.
  /// Eight codes each, of which the first has the lowest four bits.
  uint32_t codes[kNf4BlockElements / kVectorWidth];

  CKPT_HOST_DEVICE static uint32_t code_in(uint32_t word, int index) { return (word >> (4 * index)) % kNf4Levels; }
};

/// Quantiles of the normal distribution, scaled to [-1, 1].
struct Nf4Levels {
  float at[kNf4Levels] = {-1.0F,
                          -0.6961928009986877F,
                          -0.5250730514526367F,
                          -0.39491748809814453F,
                          -0.28444138169288635F,
                          -0.18477343022823334F,
                          -0.09105003625154495F,
                          0.0F,
                          0.07958029955625534F,
                          0.16093020141124725F,
                          0.24611230194568634F,
                          0.33791524171829224F,
                          0.44070982933044434F,
                          0.5626170039176941F,
                          0.7229568362236023F,
                          1.0F};
};

/// Fills a block for each 64 values, on the calling thread. Zeros fill up the last. A value that is not finite leaves
/// none of its block finite.
void quantize_nf4(const float* values, int64_t count, Nf4Block* blocks);

template <typename Element>
struct WidenNf4 {
  const Nf4Block* blocks;
  Element* out;  ///< [count, 64]
  int64_t count;
  Nf4Levels levels = {};
};

void run(const WidenNf4<float>& args);
void run(const WidenNf4<Bf16>& args);

void launch(const WidenNf4<float>& args, GpuStream stream);
void launch(const WidenNf4<Bf16>& args, GpuStream stream);

}  // namespace ckpt::kernels
