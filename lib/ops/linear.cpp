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

}  // namespace

Value linear(Tape& tape, const Value& input, Projection projection) {
  const Product product = tape.product([&] {
    const at::Tensor out = matrix_product(input.data, whole_matrix(projection).t(), stacked_values(projection.biases));
    for (const LowRank& adapter : projection.adapters) adapter.add_to(out, input.data);
    return Product{out};
  });
  const bool trains_matrix = std::ranges::any_of(projection.matrices, &Weight::trainable);
  const bool trains_bias = std::ranges::any_of(projection.biases, &Weight::trainable);
  const bool trains_adapter = std::ranges::any_of(projection.adapters, &LowRank::trainable);
  const at::Tensor saved = trains_matrix || !projection.adapters.empty() ? input.data : at::Tensor();
  auto step = [=, projection = std::move(projection), node = input.node](Tape& backward, const at::Tensor& gradient) {
    const Projection claimed = with_claimed_gradients(projection, backward.sink());
    if (trains_bias) write_bias_gradients(claimed.biases, gradient);
    if (trains_matrix) write_matrix_gradients(claimed, saved, gradient);
    const at::Tensor input_gradient = node ? matrix_product(gradient, whole_matrix(projection)) : at::Tensor();
    for (const LowRank& adapter : claimed.adapters) adapter.backward(gradient, saved, input_gradient);
    backward.add_gradient(node, input_gradient);
  };
  return tape.record(product.out, input.node || trains_matrix || trains_bias || trains_adapter, std::move(step));
}

}  // namespace ckpt::ops
