#include "ops/kernels/activation.h"

#include <cstdlib>

#include "ops/cpu/exponential.h"
#include "ops/cpu/row_dropout.h"
#include "ops/cpu/vectorized.h"

namespace ckpt::kernels {
namespace {

CKPT_HOST_DEVICE ValueAndSlope sigmoid(float x) {
  const float falling = exp_or_zero(-std::fabs(x));
  const float larger = 1 / (1 + falling);
  const float smaller = falling * larger;
  return {x < 0 ? smaller : larger, smaller * larger};
}

/// As `activate`, whose calls of the C library would keep a loop from being vectorised.
template <Activation kKind>
CKPT_HOST_DEVICE ValueAndSlope vectorizable_activate(float x) {
  if constexpr (kKind == Activation::kRelu) {
    return activate<kKind>(x);
  } else if constexpr (kKind == Activation::kSigmoid) {
    return sigmoid(x);
  } else if constexpr (kKind == Activation::kSilu) {
    const ValueAndSlope gate = sigmoid(x);
    return {x * gate.value, gate.value + x * gate.slope};
  } else {
    static_assert(kKind == Activation::kGeluTanh);
    constexpr float kLinear = 1.5957691216F;  // 2 sqrt(2 / pi), since (1 + tanh(u)) / 2 is sigmoid(2 u).
    constexpr float kCubic = 0.044715F * kLinear;
    const ValueAndSlope gate = sigmoid(x * (kLinear + kCubic * x * x));
    return {x * gate.value, gate.value + x * gate.slope * (kLinear + 3 * kCubic * x * x)};
  }
}

template <Activation kKind>
CKPT_HOST_DEVICE void activate_row(const BasicActivationPass<float>& args, int64_t row, const float* factors) {
  const int width = args.width;
  const int64_t first_input = row * width * (args.gated ? 2 : 1);
  const float* input = args.input + first_input;
  if (args.out_gradient == nullptr) {
    float* out = args.out + row * width;
#pragma omp simd
    for (int index = 0; index < width; ++index) {
      out[index] = vectorizable_activate<kKind>(input[index]).value * factors[index];
    }
    if (!args.gated) return;
#pragma omp simd
    for (int index = 0; index < width; ++index) out[index] *= input[width + index];
    return;
  }
  const float* gradient = args.out_gradient + row * width;
  float* out = args.out + first_input;
  if (args.gated) {
#pragma omp simd
    for (int index = 0; index < width; ++index) {
      const float kept = gradient[index] * factors[index];
      const ValueAndSlope activated = vectorizable_activate<kKind>(input[index]);
      out[index] = kept * input[width + index] * activated.slope;
      out[width + index] = kept * activated.value;
    }
  } else {
#pragma omp simd
    for (int index = 0; index < width; ++index) {
      out[index] = gradient[index] * factors[index] * vectorizable_activate<kKind>(input[index]).slope;
    }
  }
}

CKPT_VECTORIZED_WITH_FMA void activate_row(const BasicActivationPass<float>& args, int64_t row, const float* factors) {
  switch (args.kind) {
    case Activation::kRelu:
      return activate_row<Activation::kRelu>(args, row, factors);
    case Activation::kGeluTanh:
      return activate_row<Activation::kGeluTanh>(args, row, factors);
    case Activation::kSilu:
      return activate_row<Activation::kSilu>(args, row, factors);
    case Activation::kSigmoid:
      return activate_row<Activation::kSigmoid>(args, row, factors);
    case Activation::kGelu:
      std::abort();
  }
}

}  // namespace

void run(const BasicActivationPass<float>& args) {
#pragma omp parallel if (is_worth_threads(args.rows * args.width))
  {
    RowDropout dropout(args.dropout, args.width);
#pragma omp for nowait
    for (int64_t row = 0; row < args.rows; ++row) activate_row(args, row, dropout.factors_of(row));
  }
}

}  // namespace ckpt::kernels
