#pragma once

#include <ATen/core/Tensor.h>

namespace ckpt::ops {

/// A parameter as ops see it. Left empty, it stands for an optional parameter that is absent.
struct Weight {
  at::Tensor value;
  /// A view of the flat buffer that the backward pass writes; undefined if frozen. A table's is fp32 and is added
  /// to, since several blocks may use it. Any other has the value's type, and is written through a GradientSink.
  at::Tensor gradient;

  bool trainable() const { return gradient.defined(); }
};

}  // namespace ckpt::ops
