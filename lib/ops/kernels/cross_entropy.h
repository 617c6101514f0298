#pragma once

#include "ops/kernels/types.h"

namespace ckpt::kernels {

/// Each row's loss and, in place of its logits, the gradient of `gradient_scale * loss`.
template <typename Element>
struct CrossEntropy {
  Element* logits;        ///< [rows, stride]. Columns from `classes` on are padding and get a zero gradient.
  const int32_t* labels;  ///< [rows]
  float* losses;          ///< [rows]
  int rows, classes, stride;
  float smoothing;       ///< The share of the target that is spread evenly over all classes.
  float gradient_scale;  ///< 0 asks for losses only, and leaves the logits undefined.
  float soft_cap;        ///< Unless it is 0, the softmax is of soft_cap * tanh(logit / soft_cap).
};

void run(const CrossEntropy<float>& args);

void launch(const CrossEntropy<Bf16>& args, GpuStream stream);

}  // namespace ckpt::kernels
