#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/twin/twins.h"

namespace ckpt::ops::twin {

void scatter_add(const at::Tensor& table, const at::Tensor& indices, const at::Tensor& rows) {
  // Each of these is ordered on one device, and uses atomics on the other.
  if (on_gpu(table)) {
    table.index_put_({indices.to(at::kLong)}, rows.to(table.scalar_type()), /*accumulate=*/true);
  } else {
    table.index_add_(0, indices, rows.to(table.scalar_type()));
  }
}

void cross_entropy(const at::Tensor& logits, const at::Tensor& labels, int64_t classes, double smoothing,
                   double soft_cap, double gradient_scale, const at::Tensor& losses) {
  const at::Tensor columns = labels.to(at::kLong).unsqueeze(1);
  at::Tensor capped = apply_soft_cap(widened(logits.narrow(1, 0, classes)), soft_cap);
  const at::Tensor log_probabilities = capped.log_softmax(1);
  if (soft_cap == 0) capped.reset();
  const at::Tensor of_labels = log_probabilities.gather(1, columns);
  losses.copy_((smoothing - 1) * of_labels.squeeze(1) - smoothing * log_probabilities.mean(1));
  if (gradient_scale == 0) return;
  const at::Tensor gradient = log_probabilities.exp_().scatter_(1, columns, of_labels.expm1() + smoothing);
  gradient.sub_(smoothing / static_cast<double>(classes)).mul_(gradient_scale);
  if (soft_cap != 0) gradient.mul_(soft_cap_slopes(capped, soft_cap));
  logits.narrow(1, 0, classes).copy_(gradient);
  logits.slice(1, classes).zero_();
}

}  // namespace ckpt::ops::twin
