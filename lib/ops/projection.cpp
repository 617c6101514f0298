#include "ops/projection.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "ops/dispatch.h"
#include "ops/kernels/column_sum.h"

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

}  // namespace

at::Tensor Projection::stacked_matrices() const {
  return stacked_values(matrices);
}

at::Tensor Projection::stacked_biases() const {
  return stacked_values(biases);
}

bool Projection::trains_matrix() const {
  return std::ranges::any_of(matrices, &Weight::trainable);
}

bool Projection::trainable() const {
  return trains_matrix() || std::ranges::any_of(biases, &Weight::trainable) ||
         std::ranges::any_of(adapters, &LowRank::trainable);
}

Projection Projection::claimed_from(GradientSink& sink) const {
  Projection projection = *this;
  for (Weight& matrix : projection.matrices) matrix = sink.claim(matrix);
  for (Weight& bias : projection.biases) bias = sink.claim(bias);
  for (LowRank& adapter : projection.adapters) {
    adapter.down = sink.claim(adapter.down);
    adapter.up = sink.claim(adapter.up);
  }
  return projection;
}

void Projection::for_each_matrix_gradient(const std::function<void(const at::Tensor&, int64_t)>& write) const {
  if (const at::Tensor whole = stacked_view(matrices, &Weight::gradient); whole.defined()) {
    write(whole, 0);
    return;
  }
  int64_t first = 0;
  for (const Weight& matrix : matrices) {
    if (matrix.trainable()) write(matrix.gradient, first);
    first += matrix.value.size(0);
  }
}

at::Tensor Projection::write_small_gradients(const at::Tensor& gradient, const at::Tensor& input,
                                             const at::Tensor& narrow) const {
  if (std::ranges::any_of(biases, &Weight::trainable)) write_bias_gradients(biases, gradient);
  if (adapters.empty()) return {};
  const Adapters all(adapters);
  return all.backward(gradient, input, narrow.defined() ? narrow : all.narrow(input));
}

}  // namespace ckpt::ops
