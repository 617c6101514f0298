#include "device/backend.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <malloc.h>
#include <omp.h>

#include <deque>

#include "device/counting_allocator.h"
#include "device/gpu/runtime.h"
#include "device/host_memory.h"
#include "device/rehearsal.h"
#include "device/spin_throttle.h"

namespace ckpt {
namespace {

void prepare_host(int threads) {
  install_cpu_allocator();
  malloc_trim(0);  // What tokenising has freed would otherwise stay resident, and count against the budgets.
  at::set_num_threads(threads);
}

at::Tensor host_copy(const void* elements, int64_t count, const at::TensorOptions& options) {
  at::Tensor host = at::empty({count}, options);
  if (count > 0) memcpy(host.data_ptr(), elements, host.nbytes());
  return host;
}

class CpuBackend final : public Backend {
 public:
  std::string name() const override { return "CPU"; }
  bool is_gpu() const override { return false; }

  void prepare(int threads) override {
    prepare_host(threads);
    if (threads > 1 && threads == omp_get_num_procs()) throttle_spinning_under_contention();
  }

  void launch(const std::function<void(GpuStream)>& kernel) override { kernel(nullptr); }

  at::Tensor upload(const void* elements, int64_t count, at::ScalarType type) override {
    return host_copy(elements, count, type);
  }

  at::Tensor host_zeros(int64_t count, at::ScalarType type) override { return mapped_zeros(count, type, at::kCPU); }

  TensorBytes tensor_bytes() const override { return {cpu_bytes().held, cpu_bytes().peak}; }
  void reset_peak_bytes() override { cpu_bytes().peak = cpu_bytes().held.load(); }
  void limit_tensor_bytes(int64_t bytes) override { cpu_bytes().limit = bytes; }
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(c10::DeviceIndex card) : device_(at::kCUDA, card) {}

  std::string name() const override { return gpu::survey().cards.at(device_.index()).name; }
  bool is_gpu() const override { return true; }

  void prepare(int threads) override {
    prepare_host(threads);
    gpu::prepare(device_.index());
  }

  void launch(const std::function<void(GpuStream)>& kernel) override { kernel(gpu::current_stream()); }

  at::Tensor upload(const void* elements, int64_t count, at::ScalarType type) override {
    // The pinned allocator does not reuse this memory before the copy has run.
    return host_copy(elements, count, at::TensorOptions(type).pinned_memory(true)).to(device_, /*non_blocking=*/true);
  }

  at::Tensor host_zeros(int64_t count, at::ScalarType type) override { return mapped_zeros(count, type, device_); }

  TensorBytes tensor_bytes() const override { return gpu::tensor_bytes(device_.index()); }
  void reset_peak_bytes() override { gpu::reset_peak_bytes(device_.index()); }
  void limit_tensor_bytes(int64_t bytes) override { gpu::limit_tensor_bytes(device_.index(), bytes); }

 private:
  c10::Device device_;
};

std::deque<CudaBackend> one_for_each_card() {
  std::deque<CudaBackend> backends;
  for (size_t card = 0; card < gpu::survey().cards.size(); ++card) {
    backends.emplace_back(static_cast<c10::DeviceIndex>(card));
  }
  return backends;
}

}  // namespace

void* Backend::address(const at::Tensor& tensor) const {
  return tensor.data_ptr();
}

void Backend::read_back(const at::Tensor& tensor, void* elements) {
  at::from_blob(elements, tensor.sizes(), tensor.scalar_type()).copy_(tensor);
}

void Backend::repeat(size_t times, const std::function<void(size_t)>& work) {
  for (size_t index = 0; index < times; ++index) work(index);
}

Backend& backend_of(c10::Device device) {
  if (device.is_meta()) return Rehearsal::current();
  static CpuBackend cpu;
  if (device.is_cpu()) return cpu;
  static std::deque<CudaBackend> cards = one_for_each_card();
  return cards.at(device.index());
}

int computing_threads() {
  return at::get_num_threads();
}

}  // namespace ckpt
