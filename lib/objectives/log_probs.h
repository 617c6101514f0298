#pragma once

#include <ATen/ops/stack.h>

#include <span>
#include <vector>

namespace ckpt {

/// The log-probability of each sequence's labels, as [sequences], from each label's cross-entropy. `label_offsets` is
/// as in PackedBatch. Each sequence has a sum of its own, whose order is fixed on a GPU too.
inline at::Tensor sequence_log_probs(const at::Tensor& label_losses, std::span<const int32_t> label_offsets) {
  std::vector<at::Tensor> sums;
  for (size_t end = 1; end < label_offsets.size(); ++end) {
    sums.push_back(label_losses.slice(0, label_offsets[end - 1], label_offsets[end]).sum());
  }
  return at::stack(sums).neg_();
}

}  // namespace ckpt
