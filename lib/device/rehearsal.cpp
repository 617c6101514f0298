#include "device/rehearsal.h"

#include <ATen/ATen.h>
#include <torch/library.h>

#include "base/arithmetic.h"
#include "device/counting_allocator.h"

namespace ckpt {
namespace {

thread_local Rehearsal* of_thread = nullptr;

/// Not a rehearsal's member, since a tensor may outlive its rehearsal.
ByteCounter rehearsed_bytes;

/// Allocates nothing but a note of the size.
class RehearsalAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t size) override {
    constexpr int64_t kGpuUnitBytes = 512;
    Rehearsal& rehearsal = Rehearsal::current();
    const int64_t bytes = round_up(static_cast<int64_t>(size), rehearsal.is_gpu() ? kGpuUnitBytes : 1);
    rehearsed_bytes.add(bytes);
    rehearsal.count(&Work::tensors, 1);
    rehearsal.count(&Work::tensor_bytes, static_cast<double>(bytes));
    return {nullptr, new int64_t(bytes), release, c10::Device(Rehearsal::kDevice)};
  }

  void copy_data(void* /*to*/, const void* /*from*/, size_t /*size*/) const override {}

 private:
  static void release(void* note) {
    const std::unique_ptr<int64_t> bytes(static_cast<int64_t*>(note));
    rehearsed_bytes.held -= *bytes;
  }
};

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
  static RehearsalAllocator allocator;
  c10::SetAllocator(kDevice, &allocator, /*priority=*/1);
  reset_peak_bytes();
  of_thread = this;
}

Rehearsal::~Rehearsal() {
  of_thread = nullptr;
}

Rehearsal& Rehearsal::current() {
  TORCH_INTERNAL_ASSERT(of_thread != nullptr, "a meta tensor outside a rehearsal");
  return *of_thread;
}

Work Rehearsal::take_work() {
  return std::exchange(work_, {});
}

at::Tensor Rehearsal::upload(const void* /*elements*/, int64_t count, at::ScalarType type) {
  return at::empty({count}, at::TensorOptions(type).device(kDevice));
}

at::Tensor Rehearsal::host_zeros(int64_t count, at::ScalarType type) {
  const c10::Storage uncounted(c10::Storage::use_byte_size_t(), count * static_cast<int64_t>(c10::elementSize(type)),
                               {nullptr, kDevice}, c10::GetAllocator(kDevice), /*resizable=*/true);
  return at::empty({0}, at::TensorOptions(type).device(kDevice)).set_(uncounted, 0, {count}, {1});
}

TensorBytes Rehearsal::tensor_bytes() const {
  return {rehearsed_bytes.held, rehearsed_bytes.peak};
}

void Rehearsal::reset_peak_bytes() {
  rehearsed_bytes.peak = rehearsed_bytes.held.load();
}

void Rehearsal::limit_tensor_bytes(int64_t bytes) {
  rehearsed_bytes.limit = bytes;
}

void Rehearsal::repeat(size_t times, const std::function<void(size_t)>& work) {
  const double usual = std::exchange(times_, times_ * static_cast<double>(times));
  work(0);
  times_ = usual;
}

}  // namespace ckpt
