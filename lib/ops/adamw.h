#pragma once

#include <ATen/core/Tensor.h>

#include "ops/kernels/adamw.h"

namespace ckpt::ops {

/// Consecutive trainable parameters of one block, as flat buffers of the same whole number of chunks.
struct FlatState {
  at::Tensor values;      ///< What the model computes with: fp32, or bf16.
  at::Tensor remainders;  ///< int16, with bf16 values only. See kernels::SplitMaster.
  at::Tensor gradients;   ///< The step's: of the values' type, or fp32 when micro-batches are accumulated.
  at::Tensor first_moments, second_moments;  ///< fp32 or bf16
  int64_t decaying_elements = 0;             ///< Of the block: the parameters with weight decay come first.
  int64_t first_element = 0;                 ///< Where these buffers start in the block.
};

/// `norm` is the whole model's gradient norm, an fp32 scalar on the device. If it is not finite, nothing changes.
/// `rounding` is the block's key for this step.
void adamw_update(const FlatState& state, const kernels::AdamWRule& rule, const at::Tensor& norm, RandomKey rounding);

}  // namespace ckpt::ops
