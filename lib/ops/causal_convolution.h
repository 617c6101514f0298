#pragma once

#include "ops/sequences.h"
#include "ops/tape.h"

// A short convolution along each sequence, channel by channel. The filter is [channels, 1, taps], and its last tap
// takes the token itself. Nothing passes from one packed sequence to the next. There is no fused kernel.

namespace ckpt::ops {

/// `input` is [tokens, channels], and `positions` are int32, from 0 in each sequence.
Value causal_convolution(Tape& tape, const Value& input, const at::Tensor& positions, const Weight& filter);

/// What generation goes on from: each sequence's last taps - 1 inputs, as [sequences, (taps - 1) * channels], with
/// zeros before its start.
at::Tensor convolution_history(const at::Tensor& input, const Sequences& sequences, int64_t taps);

/// The same for one new token a row, which joins the row's `history`.
at::Tensor convolution_step(const at::Tensor& input, const at::Tensor& history, const at::Tensor& filter);

}  // namespace ckpt::ops
