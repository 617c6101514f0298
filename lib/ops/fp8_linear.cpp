#include "ops/fp8_linear.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "ops/fp8.h"

namespace ckpt::ops {
namespace {

/// The weights as [outputs, inputs], or for the backward pass as [inputs, outputs]. Fills or uses `magnitudes`.
Fp8Matrix rounded_weights(const Projection& projection, bool for_backward, at::Tensor& magnitudes) {
  const bool as_stored = projection.transposed == for_backward;
  const Fp8Copies copies = to_fp8(projection.stacked_matrices(), Fp8Format::kE4m3, {as_stored, !as_stored}, magnitudes);
  magnitudes = copies.magnitudes;
  return as_stored ? copies.plain : copies.transposed;
}

struct Backward {
  Projection projection;
  Node node;
  at::Tensor input = {}, narrow = {};  ///< For adapters.
  Fp8Matrix transposed_input = {};     ///< For the matrices' gradients, in half the memory of the input itself.
  at::Tensor weight_magnitudes = {};   ///< Undefined if a replay has skipped the product.

  void operator()(Tape& tape, const at::Tensor& gradient) const {
    const Projection claimed = projection.claimed_from(tape.sink());
    const at::Tensor narrow_gradient = claimed.write_small_gradients(gradient, input, narrow);
    if (!node && !claimed.trains_matrix()) return;
    Fp8Copies rounded = to_fp8(gradient, Fp8Format::kE5m2, {bool{node}, claimed.trains_matrix()});
    claimed.for_each_matrix_gradient([&](const at::Tensor& out, int64_t first) {
      claimed.transposed
          ? write_fp8_product(out, transposed_input, rounded.transposed, Fp8Sums::kExact)
          : write_fp8_product(out, rounded.transposed.rows(first, out.size(0)), transposed_input, Fp8Sums::kExact);
    });
    rounded.transposed = {};
    if (!node) return;
    at::Tensor magnitudes = weight_magnitudes;
    const Fp8Matrix weights = rounded_weights(claimed, /*for_backward=*/true, magnitudes);
    const at::Tensor input_gradient = gradient.new_empty({gradient.size(0), weights.elements.size(0)});
    write_fp8_product(input_gradient, rounded.plain, weights, Fp8Sums::kExact);
    if (!claimed.adapters.empty()) Adapters(claimed.adapters).add_to_input_gradient(input_gradient, narrow_gradient);
    tape.add_gradient(node, input_gradient);
  }
};

}  // namespace

bool suits_fp8(const Projection& projection) {
  return std::ranges::all_of(projection.matrices, [](const Weight& matrix) {
    return matrix.value.size(0) % kernels::kFp8Unit == 0 && matrix.value.size(1) % kernels::kFp8Unit == 0;
  });
}

Value fp8_linear(Tape& tape, const Value& input, Projection projection) {
  Backward step{std::move(projection), input.node};
  const Projection& weights = step.projection;
  const bool keeps_input = tape.records(weights.trains_matrix());
  const Product product = tape.product([&] {
    const Fp8Matrix matrix = rounded_weights(weights, /*for_backward=*/false, step.weight_magnitudes);
    const Fp8Copies rounded = to_fp8(input.data, Fp8Format::kE4m3, {true, keeps_input});
    step.transposed_input = rounded.transposed;
    Product result{input.data.new_empty({input.data.size(0), matrix.elements.size(0)})};
    write_fp8_product(result.out, rounded.plain, matrix, Fp8Sums::kFast, weights.stacked_biases());
    if (!weights.adapters.empty()) result.extra = Adapters(weights.adapters).add_to(result.out, input.data);
    return result;
  });
  if (keeps_input && !step.transposed_input.elements.defined()) {
    step.transposed_input = to_fp8(input.data, Fp8Format::kE4m3, {.transposed = true}).transposed;
  }
  if (!weights.adapters.empty()) step.input = input.data;
  step.narrow = product.extra;
  const bool differentiable = input.node || weights.trainable();
  return tape.record(product.out, differentiable, std::move(step));
}

}  // namespace ckpt::ops
