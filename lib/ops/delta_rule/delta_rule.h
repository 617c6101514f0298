#pragma once

#include "ops/sequences.h"
#include "ops/tape.h"

// The gated delta rule of Gated DeltaNet (Yang, Kautz and Hatamizadeh, 2024). Each value head has a state S of
// [key size, value size], which is zero at the start of every sequence. With q and k scaled to length 1, a token does
//
//   S = exp(g) S;   S += k (beta (v - S^T k))^T;   out = S^T q / sqrt(key size)
//
// where beta = sigmoid(b) and g = -exp(log rate) * softplus(a + step bias). It is made of ATen's ops, in at least fp32.

namespace ckpt::ops {

struct DeltaRule {
  int64_t key_heads;  ///< A divisor of `value_heads`. A run of value heads shares a query and a key.
  int64_t value_heads;
  int64_t key_size, value_size;
  Weight log_rate, step_bias;  ///< [value heads]
};

/// `mixed` has queries, keys and values side by side, and `gates` has b and then a for each value head. The result is
/// [tokens, value heads * value size]. Optional `last_states` [sequences, value heads * key size * value size] receives
/// what generation goes on from. `sequences` must outlive the backward pass.
///
/// Tokens go in chunks of 64. The backward pass keeps one state a chunk, and all else that it needs is made again.
Value delta_rule(Tape& tape, const Value& mixed, const Value& gates, const Sequences& sequences, const DeltaRule& rule,
                 const at::Tensor& last_states = {});

/// The same for one new token a row, which changes the row's state in place.
at::Tensor delta_rule_step(const at::Tensor& mixed, const at::Tensor& gates, const at::Tensor& states,
                           const DeltaRule& rule);

}  // namespace ckpt::ops
