#include "ops/linear.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/fp8_linear.h"
#include "ops/matmul.h"

namespace ckpt::ops {
namespace {

/// [outputs, inputs]
at::Tensor whole_matrix(const Projection& projection) {
  const at::Tensor stacked = projection.stacked_matrices();
  return projection.transposed ? stacked.t() : stacked;
}

/// A GPU adds a large product to what its result already holds at almost no cost. So there the adapters write their
/// part first, which spares them reading the result back.
bool adapters_go_first(const at::Tensor& rows) {
  return on_gpu(rows) && rows.scalar_type() == at::kBFloat16;
}

/// `extra` is the adapters' narrow product.
Product forward(const Projection& projection, const at::Tensor& input) {
  const at::Tensor matrix = whole_matrix(projection).t();
  if (projection.adapters.empty()) return {matrix_product(input, matrix, projection.stacked_biases())};
  const Adapters adapters(projection.adapters);
  Product product{{}, adapters.narrow(input)};
  if (adapters_go_first(input) && projection.biases.empty() && adapters.cover(matrix.size(1))) {
    product.out = adapters.result(product.extra, matrix.size(1));
    add_product(product.out, input, matrix);
  } else {
    product.out = matrix_product(input, matrix, projection.stacked_biases());
    adapters.add_to(product.out, product.extra);
  }
  return product;
}

at::Tensor input_gradient(const Projection& projection, const at::Tensor& gradient, const at::Tensor& narrow_gradient) {
  if (projection.adapters.empty()) return matrix_product(gradient, whole_matrix(projection));
  const Adapters adapters(projection.adapters);
  at::Tensor sum;
  if (adapters_go_first(gradient) && adapters.share_input()) {
    sum = adapters.input_gradient(narrow_gradient);
    add_product(sum, gradient, whole_matrix(projection));
  } else {
    sum = matrix_product(gradient, whole_matrix(projection));
    adapters.add_to_input_gradient(sum, narrow_gradient);
  }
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
