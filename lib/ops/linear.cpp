#include "ops/linear.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "ops/dispatch.h"
#include "ops/kernels/column_sum.h"
#include "ops/matmul.h"

namespace ckpt::ops {
namespace {

/// One view of the weights' values or gradients; undefined unless each starts where the last one ends.
at::Tensor stacked_view(const std::vector<Weight>& weights, at::Tensor Weight::* field) {
  const at::Tensor& first = weights.front().*field;
  if (weights.size() == 1) return first;
  int64_t rows = 0;
  for (const Weight& weight : weights) {
    const at::Tensor& part = weight.*field;
    if (!part.defined() || !part.is_alias_of(first)) return {};
    if (part.storage_offset() != first.storage_offset() + rows * first.stride(0)) return {};
    rows += part.size(0);
  }
  at::DimVector shape(first.sizes());
  shape[0] = rows;
  return first.as_strided(shape, first.strides());
}

/// Undefined if there are none.
at::Tensor stacked_values(const std::vector<Weight>& weights) {
  if (weights.empty()) return {};
  if (at::Tensor view = stacked_view(weights, &Weight::value); view.defined()) return view;
  std::vector<at::Tensor> parts;
  parts.reserve(weights.size());
  for (const Weight& weight : weights) parts.push_back(weight.value);
  return at::cat(parts);
}

/// [outputs, inputs]
at::Tensor whole_matrix(const Projection& projection) {
  const at::Tensor stacked = stacked_values(projection.matrices);
  return projection.transposed ? stacked.t() : stacked;
}

void write_matrix_gradients(const Projection& projection, const at::Tensor& input, const at::Tensor& gradient) {
  if (const at::Tensor whole = stacked_view(projection.matrices, &Weight::gradient); whole.defined()) {
    projection.transposed ? write_product(whole, input.t(), gradient) : write_product(whole, gradient.t(), input);
    return;
  }
  int64_t first = 0;
  for (const Weight& matrix : projection.matrices) {
    const int64_t outputs = matrix.value.size(0);
    if (matrix.trainable()) write_product(matrix.gradient, gradient.narrow(1, first, outputs).t(), input);
    first += outputs;
  }
}

void write_column_sums(const at::Tensor& out, const at::Tensor& rows) {
  if (!fused_on_gpu(rows)) {
    out.copy_(rows.sum(0));
    return;
  }
  // Enough threads to keep a large card's memory busy, each with at least a few rows.
  constexpr int kThreads = 1 << 17;
  const int width = extent(rows, 1);
  const int parts = std::clamp(kThreads / (width / kernels::kVectorWidth), 1, ceil_div(extent(rows, 0), 16));
  const at::Tensor partial_sums = rows.new_empty({parts, width}, at::kFloat);
  run_on_gpu(rows.device(),
             kernels::PartialColumnSums{pointer(rows), pointer<float>(partial_sums), extent(rows, 0), width, parts});
  run_on_gpu(rows.device(),
             kernels::FinishColumnSums{pointer<float>(partial_sums), pointer(out), nullptr, width, parts});
}

void write_bias_gradients(const std::vector<Weight>& biases, const at::Tensor& gradient) {
  if (const at::Tensor whole = stacked_view(biases, &Weight::gradient); whole.defined()) {
    write_column_sums(whole, gradient);
    return;
  }
  const at::Tensor sums = gradient.new_empty({gradient.size(1)});
  write_column_sums(sums, gradient);
  int64_t first = 0;
  for (const Weight& bias : biases) {
    if (bias.trainable()) bias.gradient.copy_(sums.narrow(0, first, bias.value.size(0)));
    first += bias.value.size(0);
  }
}

Projection with_claimed_gradients(Projection projection, GradientSink& sink) {
  for (Weight& matrix : projection.matrices) matrix = sink.claim(matrix);
  for (Weight& bias : projection.biases) bias = sink.claim(bias);
  for (LowRank& adapter : projection.adapters) {
    adapter.down = sink.claim(adapter.down);
    adapter.up = sink.claim(adapter.up);
  }
  return projection;
}

bool trains_matrix(const Projection& projection) {
  return std::ranges::any_of(projection.matrices, &Weight::trainable);
}

/// A GPU adds a large product to what its result already holds at almost no cost. So there the adapters write their
/// part first, which spares them reading the result back.
bool adapters_go_first(const at::Tensor& rows) {
  return on_gpu(rows) && rows.scalar_type() == at::kBFloat16;
}

/// `extra` is the adapters' narrow product.
Product forward(const Projection& projection, const at::Tensor& input) {
  const at::Tensor matrix = whole_matrix(projection).t();
  if (projection.adapters.empty()) return {matrix_product(input, matrix, stacked_values(projection.biases))};
  const Adapters adapters(projection.adapters);
  Product product{{}, adapters.narrow(input)};
  if (adapters_go_first(input) && projection.biases.empty() && adapters.cover(matrix.size(1))) {
    product.out = adapters.result(product.extra, matrix.size(1));
    add_product(product.out, input, matrix);
  } else {
    product.out = matrix_product(input, matrix, stacked_values(projection.biases));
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

/// Writes the gradients of biases and adapters, and returns the result of Adapters::backward, if there are any.
/// `narrow` is undefined if a replay has skipped it.
at::Tensor write_small_gradients(const Projection& claimed, const at::Tensor& gradient, const at::Tensor& input,
                                 const at::Tensor& narrow) {
  if (std::ranges::any_of(claimed.biases, &Weight::trainable)) write_bias_gradients(claimed.biases, gradient);
  if (claimed.adapters.empty()) return {};
  const Adapters adapters(claimed.adapters);
  return adapters.backward(gradient, input, narrow.defined() ? narrow : adapters.narrow(input));
}

bool is_differentiable(const Value& input, const Projection& projection) {
  return input.node || trains_matrix(projection) || std::ranges::any_of(projection.biases, &Weight::trainable) ||
         std::ranges::any_of(projection.adapters, &LowRank::trainable);
}

}  // namespace

Value linear(Tape& tape, const Value& input, Projection projection) {
  const Product product = tape.product([&] { return forward(projection, input.data); });
  const bool differentiable = is_differentiable(input, projection);
  const at::Tensor saved = trains_matrix(projection) || !projection.adapters.empty() ? input.data : at::Tensor();
  auto step = [saved, narrow = product.extra, projection = std::move(projection), node = input.node](
                  Tape& backward, const at::Tensor& gradient) {
    const Projection claimed = with_claimed_gradients(projection, backward.sink());
    const at::Tensor narrow_gradient = write_small_gradients(claimed, gradient, saved, narrow);
    if (trains_matrix(claimed)) write_matrix_gradients(claimed, saved, gradient);
    if (node) backward.add_gradient(node, input_gradient(claimed, gradient, narrow_gradient));
  };
  return tape.record(product.out, differentiable, std::move(step));
}

}  // namespace ckpt::ops
