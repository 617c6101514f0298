#include "ops/kernels/cross_entropy.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ops/cpu/exponential.h"
#include "ops/cpu/vectorized.h"

namespace ckpt::kernels {
namespace {

CKPT_VECTORIZED float row_loss(float* logits, int classes, int stride, int label, float smoothing,
                               float gradient_scale) {
  float largest = logits[0];
#pragma omp simd reduction(max : largest)
  for (int index = 0; index < classes; ++index) largest = logits[index] > largest ? logits[index] : largest;
  const float label_logit = logits[label] - largest;
  double total = 0;
  if (smoothing > 0) {
#pragma omp simd reduction(+ : total)
    for (int index = 0; index < classes; ++index) total += logits[index] - largest;
  }
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int index = 0; index < classes; ++index) {
    logits[index] = exp_of_negative(logits[index] - largest);
    sum += logits[index];
  }
  if (gradient_scale != 0) {
    const auto factor = static_cast<float>(gradient_scale / sum);
    const float spread = gradient_scale * smoothing / static_cast<float>(classes);
    for (int index = 0; index < classes; ++index) logits[index] = logits[index] * factor - spread;
    logits[label] -= gradient_scale * (1 - smoothing);
    std::fill(logits + classes, logits + stride, 0.0F);
  }
  return static_cast<float>(std::log(sum) - smoothing * total / classes) - (1 - smoothing) * label_logit;
}

/// Applies the soft cap in place, and gives its derivative for each logit.
CKPT_VECTORIZED void cap_row(float* logits, int classes, float soft_cap, float* slopes) {
  for (int index = 0; index < classes; ++index) {
    const float tanh = vectorizable_tanh(logits[index] * (1 / soft_cap));
    logits[index] = soft_cap * tanh;
    slopes[index] = 1 - tanh * tanh;
  }
}

}  // namespace

void run(const CrossEntropy<float>& args) {
#pragma omp parallel
  {
    std::vector<float> slopes(args.soft_cap != 0 ? args.classes : 0);
#pragma omp for
    for (int64_t row = 0; row < args.rows; ++row) {
      float* logits = args.logits + row * args.stride;
      if (!slopes.empty()) cap_row(logits, args.classes, args.soft_cap, slopes.data());
      args.losses[row] =
          row_loss(logits, args.classes, args.stride, args.labels[row], args.smoothing, args.gradient_scale);
      for (size_t index = 0; index < slopes.size(); ++index) logits[index] *= slopes[index];
    }
  }
}

}  // namespace ckpt::kernels
