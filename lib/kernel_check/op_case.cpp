#include "kernel_check/op_case.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

namespace ckpt::kernel_check {

at::Tensor draw(at::IntArrayRef shape, double deviation, uint64_t seed) {
  return at::randn(shape, at::detail::createCPUGenerator(seed)).mul_(deviation).to(at::kBFloat16).to(at::kDouble);
}

at::Tensor on_host(const at::Tensor& tensor) {
  return tensor.to(at::kCPU, at::kDouble);
}

std::vector<at::Tensor> draw_operands(const OpCase& op) {
  std::vector<at::Tensor> operands;
  operands.reserve(op.operands.size());
  for (const Operand& operand : op.operands)
    operands.push_back(draw(operand.shape, operand.deviation, operands.size() + 1));
  return operands;
}

OpResult run_case(const OpCase& op, const std::vector<at::Tensor>& operands, c10::Device device, at::ScalarType type) {
  ops::Tape tape(ops::Pass::kRecord, RandomKey{12, 34});
  OpCall call{tape, device};
  for (size_t index = 0; index < operands.size(); ++index) {
    const at::Tensor data = operands[index].to(device, type);
    if (op.operands[index].kind == Operand::kInput) {
      call.inputs.push_back(tape.make_value(data, true));
    } else if (op.operands[index].kind == Operand::kTable) {
      call.weights.push_back({data, at::zeros_like(data, c10::promoteTypes(type, at::kFloat))});
    } else {
      call.weights.push_back({data, at::full_like(data, NAN)});  // An element that is not written shows.
    }
  }
  const ops::Value out = op.run(call);
  OpResult result{
      on_host(out.data), out.data.dim() == 0 ? at::ones({}, at::kDouble) : draw(out.data.sizes(), 1, 99), {}};
  tape.add_gradient(out.node, result.out_gradient.to(device, out.data.scalar_type()));
  tape.backward();
  auto input = call.inputs.begin();
  auto weight = call.weights.begin();
  for (const Operand& operand : op.operands) {
    result.gradients.push_back(
        on_host(operand.kind == Operand::kInput ? tape.take_gradient((input++)->node) : (weight++)->gradient));
  }
  return result;
}

double relative_error(const at::Tensor& actual, const at::Tensor& expected) {
  return ((actual - expected).norm() / expected.norm()).item<double>();
}

}  // namespace ckpt::kernel_check
