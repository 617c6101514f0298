#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include "ops/adamw.h"
#include "ops/flat_gradients.h"
#include "ops/op_cases.h"
#include "support/tensor_catch.h"

namespace ckpt::testing {
namespace {

void split_masters(const at::Tensor& masters, const at::Tensor& values, const at::Tensor& remainders) {
  const at::Tensor bits = masters.view(at::kInt);
  values.view(at::kShort).copy_(bits.add(0x8000).bitwise_right_shift_(16));
  remainders.copy_(bits);  // Narrowing keeps the low half.
}

at::Tensor join_masters(const at::Tensor& values, const at::Tensor& remainders) {
  return values.view(at::kShort).to(at::kInt).bitwise_left_shift_(16).add_(remainders).view(at::kFloat);
}

void check_adamw_layout(c10::Device device, at::ScalarType value_type, at::ScalarType gradient_type) {
  constexpr int64_t kChunks = 3;
  constexpr int64_t kElements = kChunks * kernels::kChunkElements;
  constexpr int64_t kDecaying = 5003;
  const at::Tensor masters = at::randn({kElements}, at::detail::createCPUGenerator(1));
  const at::Tensor gradients = draw({kElements}, 1, 2);
  const at::Tensor first = draw({kElements}, 1, 3);
  const at::Tensor second = draw({kElements}, 1, 4).square();

  ops::FlatState state{masters.to(device, value_type, false, /*copy=*/true),
                       {},
                       gradients.to(device, gradient_type),
                       first.to(device, at::kFloat),
                       second.to(device, at::kFloat),
                       kDecaying};
  if (value_type == at::kBFloat16) {
    state.remainders = at::empty_like(state.values, at::kShort);
    split_masters(masters.to(device), state.values, state.remainders);
  }
  const auto current = [&] {
    return on_host(state.remainders.defined() ? join_masters(state.values, state.remainders) : state.values);
  };
  const at::Tensor squares = state.first_moments.new_empty({kChunks});
  ops::sum_chunk_squares(state.gradients, squares);
  CHECK(relative_error(on_host(squares), gradients.square().view({kChunks, -1}).sum(1)) < 1e-6);

  const kernels::AdamWRule rule{0.75F, 0.125F, 0.875F, 0.125F, 0.5F, 2, 1e-3F, 1};
  for (const float norm : {NAN, INFINITY}) {
    ops::adamw_update(state, rule, squares.new_full({}, norm), {});
    CHECK(current().equal(on_host(masters)));
    CHECK(on_host(state.first_moments).equal(first));
  }

  ops::adamw_update(state, rule, squares.new_full({}, 4), {});
  const at::Tensor clipped = gradients / 4;
  const at::Tensor new_first = 0.875 * first + 0.125 * clipped;
  const at::Tensor new_second = 0.875 * second + 0.125 * clipped.square();
  const at::Tensor decayed = on_host(masters);
  decayed.narrow(0, 0, kDecaying).mul_(0.75);
  CHECK(at::allclose(current(), decayed - 0.5 * new_first / (2 * new_second.sqrt() + 1e-3), 1e-5, 1e-5));
  CHECK(relative_error(on_host(state.first_moments), new_first) < 1e-6);
  CHECK(relative_error(on_host(state.second_moments), new_second) < 1e-6);
}

}  // namespace

void check_against_twin(const OpCase& op, c10::Device device, at::ScalarType type, double tolerance) {
  INFO(op.name);
  const std::vector<at::Tensor> operands = draw_operands(op);
  const OpResult expected = run_case(op, operands, at::kCPU, at::kDouble);
  const OpResult actual = run_case(op, operands, device, type);
  const OpResult again = run_case(op, operands, device, type);
  CHECK(relative_error(actual.out, expected.out) < tolerance);
  CHECK(again.out.equal(actual.out));
  for (size_t operand = 0; operand < operands.size(); ++operand) {
    CAPTURE(operand);
    CHECK(relative_error(actual.gradients[operand], expected.gradients[operand]) < tolerance);
    CHECK(again.gradients[operand].equal(actual.gradients[operand]));
  }
}

void check_adamw(c10::Device device) {
  check_adamw_layout(device, at::kFloat, at::kFloat);
  check_adamw_layout(device, at::kBFloat16, at::kBFloat16);
  check_adamw_layout(device, at::kBFloat16, at::kFloat);
}

void check_bf16_moments(c10::Device device) {
  constexpr int64_t kElements = 32 * kernels::kChunkElements;
  // Moments of 1 move by a thousandth, which rounding to nearest would undo.
  const kernels::AdamWRule rule{1, 1e-3F, 0.999F, 1e-3F, 0, 1, 1e-8F, 0};
  const auto moments_from = [&](int64_t first) {
    const at::Tensor zeros = at::zeros({kElements - first}, device);
    const ops::FlatState state{
        zeros.clone(), {}, zeros, (zeros + 1).to(at::kBFloat16), (zeros + 1).to(at::kBFloat16), 0, first};
    ops::adamw_update(state, rule, zeros[0], {3, 4});
    return on_host(at::stack({state.first_moments, state.second_moments}));
  };
  const at::Tensor whole = moments_from(0);
  for (const int moment : {0, 1}) CHECK(whole[moment].mean().item<double>() == Approx(0.999).margin(2e-5));
  CHECK_FALSE(whole[0].equal(whole[1]));
  CHECK(moments_from(kernels::kChunkElements).equal(whole.slice(1, kernels::kChunkElements)));
}

void check_gradient_sums(c10::Device device) {
  constexpr int64_t kElements = 3 * kernels::kChunkElements;
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    const at::Tensor parts =
        (draw({5, 2 * kElements}, 1, 1) * draw({5, 2 * kElements}, 4, 2).exp()).to(device, type).slice(1, 0, kElements);
    const at::Tensor sums = at::full({kElements}, NAN, device);
    ops::add_gradient_parts(sums, parts.slice(0, 0, 3), /*first=*/true);
    ops::add_gradient_parts(sums, parts.slice(0, 3), /*first=*/false);
    const at::Tensor wide = parts.to(at::kFloat);
    CHECK(sums.equal(wide[0] + wide[1] + wide[2] + wide[3] + wide[4]));
  }
}

void check_cached_attention(c10::Device device, at::ScalarType type, double tolerance) {
  for (const auto& [head_size, key_heads, cap] :
       {std::tuple{12, 6, 0.0}, {64, 2, 0.0}, {136, 3, 0.0}, {256, 1, 2.0}, {512, 2, 0.0}}) {
    CAPTURE(head_size);
    CHECK(relative_error(cached_attention_result(head_size, key_heads, cap, device, type),
                         cached_attention_result(head_size, key_heads, cap, at::kCPU, at::kDouble)) < tolerance);
  }
}

}  // namespace ckpt::testing
