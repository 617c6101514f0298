#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/tape.h"

namespace ckpt::kernel_check {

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

/// One op with fixed sizes. In float64 on the CPU it runs as its twin, and in bf16 on a GPU as its kernels.
struct OpCase {
  std::string name;
  std::vector<Operand> operands;
  std::function<ops::Value(OpCall&)> run;
};

/// Normal float64 values on the CPU, which bf16 holds exactly.
at::Tensor draw(at::IntArrayRef shape, double deviation, uint64_t seed);

/// As float64 on the CPU.
at::Tensor on_host(const at::Tensor& tensor);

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

}  // namespace ckpt::kernel_check
