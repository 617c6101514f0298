#include "ops/linear.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "ops/dispatch.h"
#include "ops/kernels/column_sum.h"
#include "ops/matmul.h"

namespace ckpt::ops {
namespace {

/// One view of the matrices' values or gradients; undefined unless each starts where the last one ends.
at::Tensor stacked_view(const std::vector<Weight>& matrices, at::Tensor Weight::* field) {
  const at::Tensor& first = matrices.front().*field;
  if (matrices.size() == 1) return first;
  int64_t rows = 0;
  for (const Weight& matrix : matrices) {
    const at::Tensor& part = matrix.*field;
    if (!part.defined() || !part.is_alias_of(first)) return {};
    if (part.storage_offset() != first.storage_offset() + rows * first.size(1)) return {};
    rows += part.size(0);
  }
  return first.as_strided({rows, first.size(1)}, first.strides());
}

/// [outputs, inputs]
at::Tensor whole_matrix(const Projection& projection) {
  const at::Tensor view = stacked_view(projection.matrices, &Weight::value);
  if (view.defined()) return projection.transposed ? view.t() : view;
  std::vector<at::Tensor> parts;
  parts.reserve(projection.matrices.size());
  for (const Weight& matrix : projection.matrices) parts.push_back(matrix.value);
  return at::cat(parts);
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
  const int parts = std::clamp(kThreads / (width / kernels::kVectorWidth), 1, kernels::ceil_div(extent(rows, 0), 16));
  const at::Tensor partial_sums = rows.new_empty({parts, width}, at::kFloat);
  run_on_gpu(kernels::PartialColumnSums{pointer(rows), pointer<float>(partial_sums), extent(rows, 0), width, parts});
  run_on_gpu(kernels::FinishColumnSums{pointer<float>(partial_sums), pointer(out), nullptr, width, parts});
}

}  // namespace

Value linear(Tape& tape, const Value& input, Projection projection) {
  const Product product = tape.product(
      [&] { return Product{matrix_product(input.data, whole_matrix(projection).t(), projection.bias.value)}; });
  const bool trains_matrix = std::ranges::any_of(projection.matrices, &Weight::trainable);
  const bool differentiable = input.slot || trains_matrix || projection.bias.trainable();
  auto step = [projection = std::move(projection), slot = input.slot,
               saved_input = trains_matrix ? input.data : at::Tensor()](Tape& backward, const at::Tensor& gradient) {
    if (projection.bias.trainable()) write_column_sums(projection.bias.gradient, gradient);
    if (saved_input.defined()) write_matrix_gradients(projection, saved_input, gradient);
    if (slot) backward.add_gradient(slot, matrix_product(gradient, whole_matrix(projection)));
  };
  return tape.record(product.out, differentiable, std::move(step));
}

}  // namespace ckpt::ops
