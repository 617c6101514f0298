#include "ops/device.h"

#include <ATen/Parallel.h>
#include <malloc.h>
#include <omp.h>

#include "base/host_resources.h"
#include "ops/counting_allocator.h"
#include "ops/cpu/spin_throttle.h"
#include "ops/gpu/backend.h"

namespace ckpt::ops {

int available_threads(int sharing_cores, int local_ranks) {
  const int bound = omp_get_num_procs() / sharing_cores;
  const std::optional<int> quota = core_quota();
  return std::max(1, quota ? std::min(bound, *quota / local_ranks) : bound);
}

int computing_threads() {
  return at::get_num_threads();
}

void prepare_device(c10::Device device, int threads) {
  install_counting_allocators();
  malloc_trim(0);  // What tokenising has freed would otherwise stay resident, and count against the budgets.
  at::set_num_threads(threads);
  if (device.is_cpu() && threads > 1 && threads == omp_get_num_procs()) throttle_spinning_under_contention();
  if (device.is_cuda()) gpu::prepare(device.index());
}

std::string device_name(c10::Device device) {
  return device.is_cuda() ? gpu::survey().cards.at(device.index()).name : "CPU";
}

TensorBytes tensor_bytes(c10::Device device) {
  if (device.is_cuda()) return gpu::tensor_bytes(device.index());
  return {counter_of(device.type()).held, counter_of(device.type()).peak};
}

void reset_peak_bytes(c10::Device device) {
  if (device.is_cuda()) return gpu::reset_peak_bytes(device.index());
  counter_of(device.type()).peak = counter_of(device.type()).held.load();
}

void limit_tensor_bytes(c10::Device device, int64_t bytes) {
  if (device.is_cuda()) return gpu::limit_tensor_bytes(device.index(), bytes);
  counter_of(device.type()).limit = bytes;
}

int64_t available_gpu_bytes(c10::Device device) {
  return gpu::available_bytes(device.index());
}

GpuStream current_stream() {
  return gpu::current_stream();
}

}  // namespace ckpt::ops
