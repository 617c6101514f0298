#include "ops/cpu/exponential.h"
#include "ops/delta_rule/delta_rule.h"
#include "ops/fp8.h"
#include "ops/kernels/activation.h"
#include "ops/op_cases.h"
#include "ops/twin/twins.h"
#include "support/tensor_catch.h"

namespace ckpt::testing {
namespace {

using kernels::Activation;
using kernels::Dropout;

template <Activation kKind>
void check_activation() {
  const at::Tensor inputs = at::linspace(-9, 9, 73, at::kDouble).unsqueeze(0);
  const at::Tensor values = ops::twin::activation(inputs, kKind, false, {});
  const at::Tensor slopes = ops::twin::activation_backward(at::ones_like(inputs), inputs, kKind, false, {});
  for (int64_t index = 0; index < inputs.size(1); ++index) {
    const kernels::ValueAndSlope result = kernels::activate<kKind>(inputs[0][index].item<float>());
    CHECK(result.value == Approx(values[0][index].item<double>()).margin(2e-6));
    CHECK(result.slope == Approx(slopes[0][index].item<double>()).margin(5e-6));
  }
}

}  // namespace

TEST_CASE("every twin's backward pass is the derivative of its forward pass") {
  constexpr double kNudge = 1e-6;
  at::manual_seed(0);
  for (const OpCase& op : small_cases()) {
    const std::vector<at::Tensor> operands = draw_operands(op);
    const OpResult result = run_case(op, operands, at::kCPU, at::kDouble);
    for (size_t operand = 0; operand < operands.size(); ++operand) {
      CAPTURE(op.name, operand);
      const at::Tensor direction = at::randn_like(operands[operand]);
      const auto objective = [&](double distance) {
        std::vector<at::Tensor> moved = operands;
        moved[operand] = operands[operand] + distance * direction;
        return (run_case(op, moved, at::kCPU, at::kDouble).out * result.out_gradient).sum().item<double>();
      };
      const double measured = (objective(kNudge) - objective(-kNudge)) / (2 * kNudge);
      CHECK((result.gradients[operand] * direction).sum().item<double>() == Approx(measured).epsilon(1e-5));
    }
  }
}

TEST_CASE("fp32 and bf16 on the CPU match the float64 twins, and repeat exactly") {
  for (const OpCase& op : small_cases()) {
    check_against_twin(op, at::kCPU, at::kFloat, 1e-5);
    check_against_twin(op, at::kCPU, at::kBFloat16, 1e-2);
  }
  for (const OpCase& op : large_cases()) check_against_twin(op, at::kCPU, at::kFloat, 1e-5);
}

TEST_CASE("a linear layer in fp8 multiplies operands that were scaled by a power of two and rounded") {
  const auto rounded = [](const at::Tensor& matrix, at::ScalarType type, double largest) {
    const double scale = std::exp2(std::floor(std::log2(largest / matrix.abs().max().item<double>())));
    return (matrix * scale).to(type).to(at::kDouble) / scale;
  };
  const OpCase op = fp8_linear_case(21, 32, 48, false);
  const std::vector<at::Tensor> operands = draw_operands(op);
  const OpResult result = run_case(op, operands, at::kCPU, at::kDouble);
  const at::Tensor input = rounded(operands[0], at::kFloat8_e4m3fn, 448);
  const at::Tensor matrix = rounded(operands[1], at::kFloat8_e4m3fn, 448);
  const at::Tensor gradient = rounded(result.out_gradient, at::kFloat8_e5m2, 57344);
  CHECK(relative_error(result.out, input.mm(matrix.t()) + operands[2]) < 1e-12);
  CHECK(relative_error(result.gradients[0], gradient.mm(matrix)) < 1e-12);
  CHECK(relative_error(result.gradients[1], gradient.t().mm(input)) < 1e-12);
  CHECK(relative_error(result.gradients[2], result.out_gradient.sum(0)) < 1e-12);
  for (const OpCase& each : fp8_cases()) check_against_twin(each, at::kCPU, at::kBFloat16, 1e-2);
}

TEST_CASE("fp8 keeps zeros, and does not hide what is not finite") {
  for (const double value : {0.0, HUGE_VAL, std::nan("")}) {
    const at::Tensor matrix = at::zeros({16, 16}, at::kBFloat16);
    matrix[3][5] = value;
    const ops::Fp8Matrix rounded = ops::to_fp8(matrix, ops::Fp8Format::kE4m3, {.plain = true}).plain;
    const at::Tensor product = at::empty_like(matrix);
    ops::write_fp8_product(product, rounded, rounded, ops::Fp8Sums::kExact);
    CHECK((value == 0 ? product.eq(0).all() : product.isnan().any()).item<bool>());
  }
}

TEST_CASE("the activation arithmetic that GPU kernels use matches ATen's") {
  check_activation<Activation::kRelu>();
  check_activation<Activation::kGeluTanh>();
  check_activation<Activation::kGelu>();
  check_activation<Activation::kSilu>();
  check_activation<Activation::kSigmoid>();
}

TEST_CASE("activations on the CPU match the float64 twins in every element, however far out") {
  for (const Activation kind : {Activation::kRelu, Activation::kGeluTanh, Activation::kSilu, Activation::kSigmoid}) {
    const OpCase op = activation_case(2, 400, kind, /*gated=*/false, 0);
    INFO(op.name);
    const at::Tensor sizes = at::logspace(-6, 6, 400).to(at::kDouble);
    const std::vector<at::Tensor> operands{at::stack({sizes, -sizes})};
    const OpResult expected = run_case(op, operands, at::kCPU, at::kDouble);
    const OpResult actual = run_case(op, operands, at::kCPU, at::kFloat);
    CHECK(at::allclose(actual.out, expected.out, 1e-5, 1e-12));
    CHECK(at::allclose(actual.gradients[0], expected.gradients[0], 1e-5, 1e-6));
  }
}

TEST_CASE("the CPU's exp and tanh keep their digits over their whole range") {
  double exp_error = 0;
  double tanh_error = 0;
  for (int step = 0; step < 20000; ++step) {
    const float x = -60 * std::pow(0.999F, static_cast<float>(step));
    exp_error = std::max(exp_error, std::abs(kernels::exp_or_zero(x) / std::exp(double{x}) - 1));
    tanh_error = std::max(tanh_error, std::abs(kernels::vectorizable_tanh(x) / std::tanh(double{x}) - 1));
  }
  CHECK(exp_error < 1.5e-7);
  CHECK(tanh_error < 3e-7);
  for (const float far : {61.0F, 1e9F, INFINITY}) {
    CHECK(kernels::exp_or_zero(-far) == 0);
    CHECK(kernels::exp_of_negative(-far) == kernels::exp_or_zero(kernels::kLowestExponent));
    CHECK(kernels::vectorizable_tanh(far) == 1);
  }
  for (const auto function : {kernels::exp_of_negative, kernels::exp_or_zero, kernels::vectorizable_tanh}) {
    CHECK(std::isnan(function(NAN)));
  }
}

TEST_CASE("dropout keeps the mean, drops at its rate, and is independent between keys") {
  const at::Tensor ones = at::ones({1000003});
  const RandomKey key{5, 6};
  const at::Tensor first = ops::twin::dropped(ones, Dropout::at_rate(0.1, key.child(0)));
  const at::Tensor second = ops::twin::dropped(ones, Dropout::at_rate(0.1, key.child(1)));
  const auto share = [](const at::Tensor& mask) { return mask.to(at::kDouble).mean().item<double>(); };
  CHECK(share(first) == Approx(1).margin(2e-3));
  CHECK(share(first == 0) == Approx(0.1).margin(2e-3));
  CHECK(share((first == 0) & (second == 0)) == Approx(0.01).margin(6e-4));
  CHECK(share((first == 0) & (first.roll(1) == 0)) == Approx(0.01).margin(6e-4));
}

TEST_CASE("the CPU's attention mask is the one defined element by element") {
  constexpr int kHeads = 2;
  constexpr int kQueries = 37;
  constexpr int kKeys = 21;
  const Dropout dropout = Dropout::at_rate(0.5, {7, 8});
  std::vector<float> factors(kHeads * kQueries * kKeys);
  kernels::run(kernels::AttentionDropoutFactors{dropout, factors.data(), 3, kHeads, kQueries, kKeys});
  std::vector<float> expected;
  for (int row = 0; row < kHeads * kQueries; ++row) {
    for (int key = 0; key < kKeys; ++key) {
      expected.push_back(dropout.factor(dropout.attention_word(3, row / kQueries, row % kQueries, key), key % 2));
    }
  }
  CHECK(factors == expected);
  CHECK(static_cast<double>(std::ranges::count(factors, 0.0F)) / std::ssize(factors) == Approx(0.5).margin(0.06));
}

TEST_CASE("attention in tiles is attention under its whole mask") {
  constexpr int64_t kTokens = 600;
  constexpr int64_t kHeads = AttentionShape::kHeads;
  const OpCase op = attention_case({{kTokens}, {}, 4, false, 0, 0, false, kHeads, {270, 33}, 1.5});
  const std::vector<at::Tensor> operands = draw_operands(op);
  const at::Tensor parts = operands[0].view({kTokens, 3, kHeads, 4}).permute({1, 2, 0, 3});
  const at::Tensor distances = at::arange(kTokens) - at::arange(kTokens).unsqueeze(1);
  const at::Tensor scores = (parts[0].bmm(parts[1].mT()) * 0.75 / 1.5).tanh() * 1.5;
  const at::Tensor weights = scores.masked_fill((distances < -270) | (distances > 33), -INFINITY).softmax(2);
  const at::Tensor expected = weights.bmm(parts[2]).transpose(0, 1).flatten(1);
  CHECK(relative_error(run_case(op, operands, at::kCPU, at::kDouble).out, expected) < 1e-12);
}

TEST_CASE("the delta rule in chunks is the recurrence, from a fresh state in each sequence") {
  constexpr int64_t kHeads = 20;
  const std::vector<int32_t> lengths{3, 150, 64, 1, 70};
  const OpCase op = delta_rule_case(lengths, kHeads);
  const std::vector<at::Tensor> operands = draw_operands(op);
  const ops::DeltaRule rule{2, kHeads, 7, 5, {operands[2], {}}, {operands[3], {}}};
  std::vector<at::Tensor> expected;
  for (const int32_t length : lengths) {
    const at::Tensor state = at::zeros({1, kHeads * 7 * 5}, at::kDouble);
    for (int32_t position = 0; position < length; ++position) {
      const auto token = [&](size_t operand) { return operands[operand].narrow(0, std::ssize(expected), 1); };
      expected.push_back(ops::delta_rule_step(token(0), token(1), state, rule));
    }
  }
  CHECK(relative_error(run_case(op, operands, at::kCPU, at::kDouble).out, at::cat(expected)) < 1e-10);
}

TEST_CASE("AdamW on the CPU follows the formula in every layout") {
  check_adamw(at::kCPU);
  check_bf16_moments(at::kCPU);
}

TEST_CASE("gradients are summed in order on the CPU") {
  check_gradient_sums(at::kCPU);
}

TEST_CASE("cached attention on the CPU matches its float64 twin") {
  check_cached_attention(at::kCPU, at::kFloat, 1e-5);
}

}  // namespace ckpt::testing
