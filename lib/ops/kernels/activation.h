#pragma once

#include <cmath>

#include "ops/kernels/dropout.h"

#ifdef __CUDA_ARCH__
#include "ops/cuda/ptx.cuh"
#endif

namespace ckpt::kernels {

enum class Activation : uint8_t { kRelu, kGeluTanh, kGelu, kSilu, kSigmoid };

struct ValueAndSlope {
  float value, slope;
};

/// The GPU's one-instruction tanh is good to 11 bits, three more than the bf16 result keeps.
CKPT_HOST_DEVICE float quick_tanh(float x) {
#ifdef __CUDA_ARCH__
  return ptx::tanh_approx(x);
#else
  return std::tanh(x);
#endif
}

template <Activation kKind>
CKPT_HOST_DEVICE ValueAndSlope activate(float x) {
  if constexpr (kKind == Activation::kRelu) {
    return {x < 0 ? 0.0F : x, x > 0 ? 1.0F : 0.0F};
  } else if constexpr (kKind == Activation::kGeluTanh) {
    constexpr float kLinear = 0.7978845608F;  // sqrt(2 / pi)
    constexpr float kCubic = 0.044715F * kLinear;
    const float gate = 0.5F * quick_tanh(x * (kLinear + kCubic * x * x)) + 0.5F;
    return {x * gate, gate + x * gate * (1 - gate) * (2 * kLinear + 6 * kCubic * x * x)};
  } else if constexpr (kKind == Activation::kGelu) {
    constexpr float kRootHalf = 0.7071067812F;
    constexpr float kPeakDensity = 0.3989422804F;  // 1 / sqrt(2 pi)
    const float gate = 0.5F * erff(x * kRootHalf) + 0.5F;
    return {x * gate, gate + x * kPeakDensity * expf(-0.5F * x * x)};
  } else {
    const float gate = 1 / (1 + expf(-x));
    if constexpr (kKind == Activation::kSigmoid) return {gate, gate * (1 - gate)};
    return {x * gate, gate + x * gate * (1 - gate)};
  }
}

/// Forward: out = dropout(f(input)), or gated, dropout(f(left half of input) * right half).
/// Backward, when `out_gradient` is given: out = the gradient of input, and has its shape.
template <typename Element>
struct BasicActivationPass {
  Activation kind;
  bool gated;
  Dropout dropout;
  const Element* input;         ///< [rows, width], or [rows, 2 * width] if gated.
  const Element* out_gradient;  ///< [rows, width]
  Element* out;
  int64_t rows;
  int width;
};
using ActivationPass = BasicActivationPass<Bf16>;

/// For every kind but kGelu, and a width that is a multiple of kVectorWidth.
void run(const BasicActivationPass<float>& args);

void launch(const ActivationPass& args, GpuStream stream);

}  // namespace ckpt::kernels
