#include "ops/columns.h"

#include <ATen/ATen.h>

#include <algorithm>

namespace ckpt::ops {
namespace {

/// A copy even of a single row, whose view would keep the whole alive and may be misaligned.
at::Tensor copy_of(const at::Tensor& columns) {
  return columns.new_empty(columns.sizes()).copy_(columns);
}

}  // namespace

Value with_width(Tape& tape, const Value& rows, int64_t width) {
  auto step = [node = rows.node, before = rows.data.size(1)](Tape& backward, const at::Tensor& gradient) {
    backward.add_gradient(node, gradient.view({-1, before}));
  };
  return tape.record(rows.data.view({-1, width}), bool{rows.node}, step);
}

std::vector<Value> split_columns(Tape& tape, const Value& whole, const std::vector<int64_t>& widths) {
  std::vector<Value> parts;
  std::vector<Node> nodes;
  for (const at::Tensor& columns : whole.data.split_with_sizes(widths, 1)) {
    nodes.push_back(parts.emplace_back(tape.make_value(copy_of(columns), bool{whole.node})).node);
  }
  if (!nodes.front()) return parts;
  tape.record_step(
      [nodes, widths, node = whole.node, rows = whole.data.size(0), options = whole.data.options()](Tape& backward) {
        std::vector<at::Tensor> gradients;
        gradients.reserve(nodes.size());
        for (size_t part = 0; part < nodes.size(); ++part) {
          const at::Tensor gradient = backward.take_gradient(nodes[part]);
          gradients.push_back(gradient.defined() ? gradient : at::zeros({rows, widths[part]}, options));
        }
        backward.add_gradient(node, at::cat(gradients, 1));
      });
  return parts;
}

Value take_columns(Tape& tape, const Value& whole, int64_t first, int64_t count) {
  auto step = [=, node = whole.node, width = whole.data.size(1)](Tape& backward, const at::Tensor& gradient) {
    const at::Tensor padded = gradient.new_zeros({gradient.size(0), width});
    padded.narrow(1, first, count).copy_(gradient);
    backward.add_gradient(node, padded);
  };
  return tape.record(copy_of(whole.data.narrow(1, first, count)), bool{whole.node}, step);
}

Value join_columns(Tape& tape, const std::vector<Value>& parts) {
  std::vector<at::Tensor> tensors;
  std::vector<Node> nodes;
  std::vector<int64_t> widths;
  for (const Value& part : parts) {
    tensors.push_back(part.data);
    nodes.push_back(part.node);
    widths.push_back(part.data.size(1));
  }
  auto step = [nodes, widths](Tape& backward, const at::Tensor& gradient) {
    const std::vector<at::Tensor> gradients = gradient.split_with_sizes(widths, 1);
    for (size_t part = 0; part < nodes.size(); ++part) {
      if (nodes[part]) backward.add_gradient(nodes[part], copy_of(gradients[part]));
    }
  };
  return tape.record(at::cat(tensors, 1), std::ranges::any_of(nodes, [](Node node) { return bool{node}; }),
                     std::move(step));
}

}  // namespace ckpt::ops
