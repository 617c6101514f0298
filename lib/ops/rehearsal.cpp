#include "ops/rehearsal.h"

#include <ATen/ATen.h>
#include <torch/library.h>

#include "ops/counting_allocator.h"

namespace ckpt::ops {
namespace {

thread_local Rehearsal* current = nullptr;

at::Tensor shape_of_index_select(const at::Tensor& source, int64_t dimension, const at::Tensor& indices) {
  std::vector<int64_t> shape = source.sizes().vec();
  shape[dimension] = indices.numel();
  return source.new_empty(shape);
}

at::Tensor shape_of_flip(const at::Tensor& source, at::IntArrayRef /*dimensions*/) {
  return source.new_empty(source.sizes());
}

// LibTorch has these two for the meta device only in Python.
TORCH_LIBRARY_IMPL(aten, Meta, library) {
  library.impl("index_select", shape_of_index_select);
  library.impl("flip", shape_of_flip);
}

}  // namespace

Rehearsal::Rehearsal(c10::DeviceType target) : target_(target) {
  install_counting_allocators();
  current = this;
}

Rehearsal::~Rehearsal() {
  current = nullptr;
}

Work Rehearsal::take_work() {
  return std::exchange(work_, {});
}

bool Rehearsal::under_way() {
  return current != nullptr;
}

bool Rehearsal::stands_in_for_gpu() {
  return current != nullptr && current->target_ == c10::kCUDA;
}

void Rehearsal::count(double Work::* kind, double amount) {
  if (current != nullptr) current->work_.*kind += amount * current->times_;
}

void Rehearsal::repeat(size_t times, const std::function<void()>& work) {
  const double usual = std::exchange(current->times_, current->times_ * static_cast<double>(times));
  work();
  current->times_ = usual;
}

}  // namespace ckpt::ops
