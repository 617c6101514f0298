#include <ATen/ATen.h>

#include "kernel_check/comparison.h"
#include "kernel_check/op_case.h"
#include "ops/adamw.h"
#include "ops/flat_gradients.h"

namespace ckpt::kernel_check {
namespace {

constexpr int64_t kChunks = 2;
constexpr int64_t kElements = kChunks * kernels::kChunkElements;
constexpr double kFp32Tolerance = 1e-5;

/// A last bit of difference before the stochastic rounding moves a rare element by a whole step of bf16.
constexpr double kRoundedMomentTolerance = 1e-3;

struct Updated {
  at::Tensor masters, moments;
};

Updated update(c10::Device device, at::ScalarType values, at::ScalarType gradients, at::ScalarType moments) {
  ops::FlatState state{draw({kElements}, 1, 1).to(device, values),
                       {},
                       draw({kElements}, 1, 2).to(device, gradients),
                       draw({kElements}, 1, 3).to(device, moments),
                       draw({kElements}, 1, 4).square().to(device, moments),
                       /*decaying_elements=*/kElements / 3};
  if (values == at::kBFloat16) state.remainders = draw({kElements}, 4000, 5).to(device, at::kShort);
  const kernels::AdamWRule rule{0.75F, 0.125F, 0.875F, 0.125F, 0.5F, 2, 1e-3F, 1};
  ops::adamw_update(state, rule, at::full({}, 4.0F, at::kFloat).to(device), {3, 4});
  at::Tensor masters = state.values.to(at::kCPU, at::kFloat);
  if (state.remainders.defined()) masters = (masters.view(at::kInt) + state.remainders.cpu()).view(at::kFloat);
  return {on_host(masters), at::cat({on_host(state.first_moments), on_host(state.second_moments)})};
}

/// Runs `work` on bf16 and on fp32 gradients.
Comparisons compare_on_gradients(c10::Device gpu, at::Tensor (*work)(const at::Tensor& gradients)) {
  Comparisons results;
  for (const at::ScalarType type : {at::kBFloat16, at::kFloat}) {
    const at::Tensor gradients = draw({3, kElements}, 1, 1).to(type);
    results.push_back({on_host(work(gradients.to(gpu))), on_host(work(gradients)), kFp32Tolerance});
  }
  return results;
}

}  // namespace

Comparisons compare_adamw(c10::Device gpu) {
  Comparisons results;
  for (const auto& [values, gradients] :
       {std::pair{at::kFloat, at::kFloat}, {at::kBFloat16, at::kBFloat16}, {at::kBFloat16, at::kFloat}}) {
    for (const at::ScalarType moments : {at::kFloat, at::kBFloat16}) {
      const Updated actual = update(gpu, values, gradients, moments);
      const Updated expected = update(at::kCPU, values, gradients, moments);
      results.push_back({actual.masters, expected.masters, kFp32Tolerance});
      results.push_back(
          {actual.moments, expected.moments, moments == at::kFloat ? kFp32Tolerance : kRoundedMomentTolerance});
    }
  }
  return results;
}

Comparisons compare_gradient_norm(c10::Device gpu) {
  return compare_on_gradients(gpu, [](const at::Tensor& gradients) {
    at::Tensor squares = gradients.new_empty({kChunks}, at::kFloat);
    ops::sum_chunk_squares(gradients[0], squares);
    return squares;
  });
}

Comparisons compare_gradient_sum(c10::Device gpu) {
  return compare_on_gradients(gpu, [](const at::Tensor& gradients) {
    at::Tensor sums = gradients.new_empty({kElements}, at::kFloat);
    for (const bool first : {true, false}) ops::add_gradient_parts(sums, gradients, first);
    return sums;
  });
}

}  // namespace ckpt::kernel_check
