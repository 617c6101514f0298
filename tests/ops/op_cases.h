#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/tape.h"

namespace ckpt::testing {

struct Operand {
  enum Kind : uint8_t { kInput, kWeight, kTable };
  Kind kind;
  std::vector<int64_t> shape;
  double deviation = 1;
};

/// Operands of each kind in the order of their declaration; tables count as weights.
struct OpCall {
  ops::Tape& tape;
  c10::Device device;
  std::vector<ops::Value> inputs = {};
  std::vector<ops::Weight> weights = {};
};

/// One op with fixed sizes. The same cases are checked by finite differences and, on a GPU, kernel against twin.
struct OpCase {
  std::string name;
  std::vector<Operand> operands;
  std::function<ops::Value(OpCall&)> run;
};

/// Small, with odd sizes that kernels cover and odd sizes that they leave to the twins.
std::vector<OpCase> small_cases();

/// Attention with the head sizes that have kernels, on both kinds of tensor-core instruction.
std::vector<OpCase> attention_kernel_cases();

/// Sizes at which kernels loop, or change their variant.
std::vector<OpCase> large_cases();

/// Random float64 operands on the CPU, whose values bf16 holds exactly.
std::vector<at::Tensor> draw_operands(const OpCase& op);

struct OpResult {
  at::Tensor out;
  at::Tensor out_gradient;            ///< What the backward pass was given: the same for every run of a case.
  std::vector<at::Tensor> gradients;  ///< By operand.
};

/// Runs forward and backward in that type on that device. Results come back as float64 on the CPU.
OpResult run_case(const OpCase& op, const std::vector<at::Tensor>& operands, c10::Device device, at::ScalarType type);

/// |actual - expected| / |expected|, over whole tensors; NaN if either holds one.
double relative_error(const at::Tensor& actual, const at::Tensor& expected);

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
