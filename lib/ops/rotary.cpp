#include "ops/rotary.h"

#include <ATen/ATen.h>

#include "ops/dispatch.h"
#include "ops/kernels/rotary.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
namespace {

at::Tensor compute(const at::Tensor& rows, const at::Tensor& cos_sin, int64_t rotated_width, int64_t head_size,
                   bool backwards) {
  constexpr int kStep = 2 * kernels::kVectorWidth;
  const int turned = extent(cos_sin, 1);
  if (fused_on_cpu(rows)) {
    at::Tensor out = at::empty_like(rows);
    run_on_cpu(out.device(), kernels::BasicRotation<float>{floats(rows), floats(cos_sin), floats(out), rows.size(0),
                                                           extent(rows, 1), static_cast<int>(rotated_width),
                                                           static_cast<int>(head_size), backwards, turned});
    return out;
  }
  if (!fused_on_gpu(rows) || head_size % kStep != 0 || turned % kStep != 0) {
    return twin::rotate(rows, cos_sin, rotated_width, head_size, backwards);
  }
  at::Tensor out = at::empty_like(rows);
  run_on_gpu(out.device(),
             kernels::Rotation{pointer(rows), pointer<float>(cos_sin), pointer(out), rows.size(0), extent(rows, 1),
                               static_cast<int>(rotated_width), static_cast<int>(head_size), backwards, turned});
  return out;
}

}  // namespace

at::Tensor rope_cos_sin(const at::Tensor& positions, const at::Tensor& frequencies, double amplitude) {
  const at::Tensor angles = positions.to(at::kFloat).unsqueeze(1) * frequencies;
  return at::cat({angles.cos(), angles.sin()}, 1).mul_(amplitude);
}

Value rotate(Tape& tape, const Value& projected, const at::Tensor& cos_sin, int64_t rotated_width, int64_t head_size) {
  auto step = [=, node = projected.node](Tape& backward, const at::Tensor& gradient) {
    backward.add_gradient(node, compute(gradient, cos_sin, rotated_width, head_size, true));
  };
  return tape.record(compute(projected.data, cos_sin, rotated_width, head_size, false), bool{projected.node},
                     std::move(step));
}

}  // namespace ckpt::ops
