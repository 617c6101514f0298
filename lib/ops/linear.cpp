#include "ops/linear.h"

#include <ATen/ATen.h>

#include "ops/fp8_linear.h"
#include "ops/matmul.h"

namespace ckpt::ops {
namespace {

/// [outputs, inputs]
at::Tensor whole_matrix(const Projection& projection) {
  const at::Tensor stacked = projection.stacked_matrices();
  return projection.transposed ? stacked.t() : stacked;
}

/// `extra` is the adapters' narrow product.
Product forward(const Projection& projection, const at::Tensor& input) {
  Product product{matrix_product(input, whole_matrix(projection).t(), projection.stacked_biases())};
  if (!projection.adapters.empty()) product.extra = Adapters(projection.adapters).add_to(product.out, input);
  return product;
}

at::Tensor input_gradient(const Projection& projection, const at::Tensor& gradient, const at::Tensor& narrow_gradient) {
  at::Tensor sum = matrix_product(gradient, whole_matrix(projection));
  if (!projection.adapters.empty()) Adapters(projection.adapters).add_to_input_gradient(sum, narrow_gradient);
  return sum;
}

}  // namespace

Value linear(Tape& tape, const Value& input, Projection projection) {
  if (tape.uses_fp8() && suits_fp8(projection)) return fp8_linear(tape, input, std::move(projection));
  const Product product = tape.product([&] { return forward(projection, input.data); });
  const bool differentiable = input.node || projection.trainable();
  const at::Tensor saved = projection.trains_matrix() || !projection.adapters.empty() ? input.data : at::Tensor();
  auto step = [saved, narrow = product.extra, projection = std::move(projection), node = input.node](
                  Tape& backward, const at::Tensor& gradient) {
    const Projection claimed = projection.claimed_from(backward.sink());
    const at::Tensor narrow_gradient = claimed.write_small_gradients(gradient, saved, narrow);
    claimed.for_each_matrix_gradient([&](const at::Tensor& out, int64_t first) {
      claimed.transposed ? write_product(out, saved.t(), gradient)
                         : write_product(out, gradient.narrow(1, first, out.size(0)).t(), saved);
    });
    if (node) backward.add_gradient(node, input_gradient(claimed, gradient, narrow_gradient));
  };
  return tape.record(product.out, differentiable, std::move(step));
}

}  // namespace ckpt::ops
