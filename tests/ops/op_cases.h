#pragma once

#include "kernel_check/cases.h"

// The same cases are checked by finite differences and, on a GPU, kernel against twin.

namespace ckpt::testing {

using namespace kernel_check;

/// Small, with odd sizes that kernels cover and odd sizes that they leave to the twins.
std::vector<OpCase> small_cases();

/// Attention with the head sizes that have kernels, on both kinds of tensor-core instruction.
std::vector<OpCase> attention_kernel_cases();

/// Windows, soft caps, merged attention and head sizes from 32 to 256, on both kinds of instruction.
std::vector<OpCase> general_attention_cases();

/// Its operands are those of ops::delta_rule and then its two weights, with 2 key heads of 7 and values of 5.
OpCase delta_rule_case(const std::vector<int32_t>& lengths, int64_t value_heads);

/// Attention with the longest bias table, with which its kernels take the most shared memory.
std::vector<OpCase> longest_bias_cases();

/// They have no derivative, so finite differences cannot check them.
std::vector<OpCase> fp8_cases();

/// Sizes at which kernels loop, or change their variant.
std::vector<OpCase> large_cases();

/// Checks the output and every gradient against those of the float64 twin.
void check_against_twin(const OpCase& op, c10::Device device, at::ScalarType type, double tolerance);

/// Checks the update and the chunk sums of every layout against AdamW written out in float64.
void check_adamw(c10::Device device);

/// Checks that bf16 moments are right on average, and the same wherever a block is cut.
void check_bf16_moments(c10::Device device);

/// Checks that parts are added in order, bit for bit.
void check_gradient_sums(c10::Device device);

void check_cached_attention(c10::Device device, at::ScalarType type, double tolerance);

}  // namespace ckpt::testing
