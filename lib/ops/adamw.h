#pragma once

#include <ATen/core/Tensor.h>

#include "ops/kernels/adamw.h"

namespace ckpt::ops {

/// The trainable parameters of one block, as flat buffers of the same whole number of chunks.
struct FlatState {
  at::Tensor values;      ///< What the model computes with: fp32, or bf16.
  at::Tensor remainders;  ///< int16, with bf16 values only. See kernels::SplitMaster.
  at::Tensor gradients;   ///< The step's: of the values' type, or fp32 when micro-batches are accumulated.
  at::Tensor first_moments, second_moments;  ///< fp32
  int64_t decaying_elements = 0;             ///< The parameters with weight decay come first.
};

/// Writes each chunk's sum of squares to fp32 `sums`.
void sum_chunk_squares(const at::Tensor& gradients, const at::Tensor& sums);

/// `norm` is the whole model's gradient norm, an fp32 scalar on the device. If it is not finite, nothing changes.
void adamw_update(const FlatState& state, const kernels::AdamWRule& rule, const at::Tensor& norm);

/// Sets bf16 `values`, and `remainders` if defined, from fp32 masters on the same device.
void split_masters(const at::Tensor& masters, const at::Tensor& values, const at::Tensor& remainders);

/// The exact fp32 masters.
at::Tensor join_masters(const at::Tensor& values, const at::Tensor& remainders);

}  // namespace ckpt::ops
