#include "ops/norm.h"

#include <ATen/ATen.h>

#include "ops/columns.h"
#include "ops/dispatch.h"
#include "ops/dropout.h"
#include "ops/kernels/column_sum.h"
#include "ops/kernels/norm.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
namespace {

bool fused(const at::Tensor& stream) {
  return fused_on_gpu(stream) && stream.size(1) <= kernels::kWidestNorm;
}

bool has_cpu_kernel(const at::Tensor& stream) {
  return fused_on_cpu(stream) && stream.size(1) % kernels::kVectorWidth == 0;
}

at::Tensor twin_factors(const Norm& norm) {
  return norm.unit_offset ? twin::widened(norm.gain.value) + 1 : norm.gain.value;
}

/// As many thread blocks as an H100 holds at once. It is the same on every card, and so is the order of the sums.
int backward_parts(int rows, int width) {
  constexpr int kMultiprocessors = 132;
  constexpr int kResidentWarps = 24;
  const int warps = ceil_div(width, 32 * kernels::kVectorWidth);
  return std::min(rows, kMultiprocessors * std::max(1, kResidentWarps / warps));
}

struct Backward {
  Norm norm;
  Dropout mask;
  at::Tensor sum, statistics;
  Node stream, branch, later_stream;

  void operator()(Tape& tape, const at::Tensor& gradient) const {
    const at::Tensor later_gradient = tape.take_gradient(later_stream);
    const Norm claimed{tape.sink().claim(norm.gain), tape.sink().claim(norm.shift), norm.epsilon};
    const auto [stream_gradient, branch_gradient] = compute(claimed, gradient, later_gradient);
    tape.add_gradient(stream, stream_gradient);
    tape.add_gradient(branch, branch_gradient.defined() ? branch_gradient : stream_gradient);
  }

  bool centred() const { return norm.shift.value.defined(); }

  /// Without dropout the branch shares the stream's gradient.
  bool branch_differs() const { return branch && mask.active(); }

  /// Writes the weights' gradients, and returns those of the stream and, if it differs, the branch.
  std::pair<at::Tensor, at::Tensor> compute(const Norm& claimed, const at::Tensor& gradient,
                                            const at::Tensor& later_gradient) const {
    if (has_cpu_kernel(sum)) return with_cpu_kernel(claimed, gradient, later_gradient);
    return fused(sum) ? with_kernel(claimed, gradient, later_gradient) : with_twin(claimed, gradient, later_gradient);
  }

  std::pair<at::Tensor, at::Tensor> with_kernel(const Norm& claimed, const at::Tensor& gradient,
                                                const at::Tensor& later_gradient) const {
    const int width = extent(sum, 1);
    const int parts = backward_parts(extent(sum, 0), width);
    const at::Tensor stream_gradient = at::empty_like(sum);
    const at::Tensor branch_gradient = branch_differs() ? at::empty_like(sum) : at::Tensor();
    const at::Tensor partial_sums = statistics.new_empty({centred() ? 2 : 1, parts, width});
    run_on_gpu(sum.device(),
               kernels::NormBackward{mask, centred(), pointer(sum), pointer(norm.gain.value),
                                     pointer<float>(statistics), pointer(gradient), pointer(later_gradient),
                                     pointer(stream_gradient), pointer(branch_gradient), pointer<float>(partial_sums),
                                     extent(sum, 0), width, parts, norm.unit_offset});
    run_on_gpu(sum.device(), kernels::FinishColumnSums{pointer<float>(partial_sums), pointer(claimed.gain.gradient),
                                                       pointer(claimed.shift.gradient), width, parts});
    return {stream_gradient, branch_gradient};
  }

  std::pair<at::Tensor, at::Tensor> with_cpu_kernel(const Norm& claimed, const at::Tensor& gradient,
                                                    const at::Tensor& later_gradient) const {
    constexpr int kRowsPerPart = 32;
    const int width = extent(sum, 1);
    const int parts = ceil_div(extent(sum, 0), kRowsPerPart);
    const at::Tensor stream_gradient = at::empty_like(sum);
    const at::Tensor branch_gradient = branch_differs() ? at::empty_like(sum) : at::Tensor();
    const bool trains = norm.gain.trainable() || norm.shift.trainable();
    const at::Tensor partial_sums = trains ? sum.new_empty({centred() ? 2 : 1, parts, width}) : at::Tensor();
    run_on_cpu(sum.device(),
               kernels::BasicNormBackward<float>{mask, centred(), floats(sum), floats(norm.gain.value),
                                                 floats(statistics), floats(gradient), floats(later_gradient),
                                                 floats(stream_gradient), floats(branch_gradient), floats(partial_sums),
                                                 extent(sum, 0), width, parts, norm.unit_offset});
    if (norm.gain.trainable()) claimed.gain.gradient.copy_(partial_sums[0].sum(0));
    if (norm.shift.trainable()) claimed.shift.gradient.copy_(partial_sums[1].sum(0));
    return {stream_gradient, branch_gradient};
  }

  std::pair<at::Tensor, at::Tensor> with_twin(const Norm& claimed, const at::Tensor& gradient,
                                              const at::Tensor& later_gradient) const {
    const twin::NormGradients wide = twin::norm_backward(gradient, sum, twin_factors(norm), statistics, centred());
    if (norm.gain.trainable()) claimed.gain.gradient.copy_(wide.gain);
    if (norm.shift.trainable()) claimed.shift.gradient.copy_(wide.shift);
    if (later_gradient.defined()) wide.input.add_(twin::widened(later_gradient));
    return {wide.input.to(sum.scalar_type()),
            branch_differs() ? twin::dropped(wide.input, mask).to(sum.scalar_type()) : at::Tensor()};
  }
};

}  // namespace

NormedStream add_and_norm(Tape& tape, const Value& stream, const Value& branch, double dropout_rate, const Norm& norm) {
  TORCH_INTERNAL_ASSERT(!norm.unit_offset || !norm.shift.value.defined());
  const Dropout mask = tape.dropout(dropout_rate);
  at::Tensor sum = stream.data;
  twin::Normed result;
  if (fused(sum) || has_cpu_kernel(sum)) {
    if (branch.data.defined()) sum = at::empty_like(sum);
    result = {at::empty_like(sum), sum.new_empty({sum.size(0), 2}, at::kFloat)};
  }
  if (has_cpu_kernel(sum)) {
    run_on_cpu(sum.device(),
               kernels::BasicNormForward<float>{mask, floats(stream.data), floats(branch.data), floats(norm.gain.value),
                                                floats(norm.shift.value), floats(sum), floats(result.normed),
                                                floats(result.statistics), extent(sum, 0), extent(sum, 1),
                                                static_cast<float>(norm.epsilon), norm.unit_offset});
  } else if (fused(sum)) {
    run_on_gpu(sum.device(),
               kernels::NormForward{mask, pointer(stream.data), pointer(branch.data), pointer(norm.gain.value),
                                    pointer(norm.shift.value), pointer(sum), pointer(result.normed),
                                    pointer<float>(result.statistics), extent(sum, 0), extent(sum, 1),
                                    static_cast<float>(norm.epsilon), norm.unit_offset});
  } else {
    if (branch.data.defined()) sum = twin::dropout_add(branch.data, stream.data, mask);
    result = twin::norm(sum, twin_factors(norm), norm.shift.value, norm.epsilon);
  }
  // The norm's backward step takes this value's gradient too, so this one runs only if the normed value goes unused.
  const Value later_stream = tape.record(
      sum, stream.node || branch.node,
      [mask, stream_node = stream.node, branch_node = branch.node](Tape& backward, const at::Tensor& gradient) {
        backward.add_gradient(stream_node, gradient);
        if (branch_node) backward.add_gradient(branch_node, masked_sum(gradient, {}, mask));
      });
  const bool differentiable = later_stream.node || norm.gain.trainable() || norm.shift.trainable();
  return {later_stream,
          tape.record(result.normed, differentiable,
                      Backward{norm, mask, sum, result.statistics, stream.node, branch.node, later_stream.node})};
}

Value norm_heads(Tape& tape, const Value& heads, const Norm& norm) {
  const Value head_a_row = with_width(tape, heads, norm.gain.value.size(0));
  return with_width(tape, add_and_norm(tape, head_a_row, {}, 0, norm).normed, heads.data.size(1));
}

Norm norm_without_gain(const at::Tensor& like, int64_t width, double epsilon) {
  return {{like.new_ones({width}), {}}, {}, epsilon};
}

}  // namespace ckpt::ops
