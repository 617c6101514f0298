#include "ops/low_rank.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "ops/dropout.h"
#include "ops/matmul.h"

namespace ckpt::ops {
namespace {

at::Tensor columns_of(const at::Tensor& result, const LowRank& adapter) {
  return result.narrow(1, adapter.first_column, adapter.up.value.size(0));
}

at::Tensor joined(const std::vector<at::Tensor>& parts, int64_t dimension) {
  return parts.size() == 1 ? parts.front() : at::cat(parts, dimension);
}

}  // namespace

bool Adapters::share_input() const {
  return std::ranges::all_of(adapters_, [&](const LowRank& adapter) {
    return !adapter.dropout.active() && adapter.scale == adapters_.front().scale;
  });
}

at::Tensor Adapters::stacked_downs() const {
  std::vector<at::Tensor> downs;
  for (const LowRank& adapter : adapters_) downs.push_back(adapter.down.value);
  return joined(downs, 0);
}

std::vector<at::Tensor> Adapters::split(const at::Tensor& narrow) const {
  std::vector<int64_t> ranks;
  for (const LowRank& adapter : adapters_) ranks.push_back(adapter.down.value.size(0));
  return narrow.split_with_sizes(ranks, 1);
}

at::Tensor Adapters::narrow(const at::Tensor& input) const {
  if (share_input()) return matrix_product(input, stacked_downs().t()).mul_(adapters_.front().scale);
  std::vector<at::Tensor> parts;
  for (const LowRank& adapter : adapters_) {
    parts.push_back(matrix_product(masked_sum(input, {}, adapter.dropout), adapter.down.value.t()).mul_(adapter.scale));
  }
  return joined(parts, 1);
}

at::Tensor Adapters::add_to(const at::Tensor& result, const at::Tensor& input) const {
  at::Tensor of_all = narrow(input);
  const std::vector<at::Tensor> parts = split(of_all);
  for (size_t index = 0; index < parts.size(); ++index) {
    add_product(columns_of(result, adapters_[index]), parts[index], adapters_[index].up.value.t());
  }
  return of_all;
}

at::Tensor Adapters::backward(const at::Tensor& result_gradient, const at::Tensor& input,
                              const at::Tensor& narrow) const {
  at::Tensor narrow_gradient = at::empty_like(narrow);
  const std::vector<at::Tensor> parts = split(narrow);
  const std::vector<at::Tensor> part_gradients = split(narrow_gradient);
  const bool shared = share_input() && adapters_.size() > 1;
  for (size_t index = 0; index < parts.size(); ++index) {
    const LowRank& adapter = adapters_[index];
    const at::Tensor gradient = columns_of(result_gradient, adapter);
    write_product(part_gradients[index], gradient, adapter.up.value);
    if (adapter.up.trainable()) write_product(adapter.up.gradient, gradient.t(), parts[index]);
    if (shared) continue;
    part_gradients[index].mul_(adapter.scale);
    if (!adapter.down.trainable()) continue;
    write_product(adapter.down.gradient, part_gradients[index].t(), masked_sum(input, {}, adapter.dropout));
  }
  if (shared) {
    const std::vector<at::Tensor> downs =
        split(matrix_product(narrow_gradient.mul_(adapters_.front().scale).t(), input).t());
    for (size_t index = 0; index < downs.size(); ++index) {
      if (const Weight& down = adapters_[index].down; down.trainable()) down.gradient.copy_(downs[index].t());
    }
  }
  return narrow_gradient;
}

void Adapters::add_to_input_gradient(const at::Tensor& input_gradient, const at::Tensor& narrow_gradient) const {
  if (share_input()) {
    add_product(input_gradient, narrow_gradient, stacked_downs());
    return;
  }
  const std::vector<at::Tensor> parts = split(narrow_gradient);
  for (size_t index = 0; index < parts.size(); ++index) {
    const LowRank& adapter = adapters_[index];
    input_gradient.add_(masked_sum(matrix_product(parts[index], adapter.down.value), {}, adapter.dropout));
  }
}

}  // namespace ckpt::ops
