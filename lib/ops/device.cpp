#include "ops/device.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <malloc.h>
#include <omp.h>

#ifdef CKPT_WITH_CUDA
#include <c10/cuda/CUDAAllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>
#endif

#include "base/host_resources.h"
#include "ops/counting_allocator.h"
#include "ops/cpu/spin_throttle.h"

namespace ckpt::ops {

#ifdef CKPT_WITH_CUDA

namespace {

namespace gpu_allocator = c10::cuda::CUDACachingAllocator;

cudaDeviceProp properties_of(int index) {
  cudaDeviceProp properties{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, index));
  return properties;
}

void prepare_gpu(c10::Device device) {
  // Batches of changing size would otherwise fragment the allocator's cache, and a plan that fits would not.
  if (std::getenv("PYTORCH_CUDA_ALLOC_CONF") == nullptr && std::getenv("PYTORCH_ALLOC_CONF") == nullptr) {
    gpu_allocator::setAllocatorSettings("expandable_segments:True");
  }
  at::globalContext().lazyInitDevice(at::kCUDA);
  c10::cuda::set_device(device.index(), /*force=*/true);
  // Otherwise cuBLAS may round the partial sums of a split product to bf16.
  at::globalContext().setAllowBF16ReductionCuBLAS(false);
}

}  // namespace

std::string gpu_obstacle() {
  int major = 0;
  const cudaError_t status = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  if (status == cudaErrorInsufficientDriver) return "no GPU driver for this version of CUDA is installed";
  if (status != cudaSuccess) return std::string("no GPU is usable (") + cudaGetErrorString(status) + ")";
  return major >= 8 ? "" : "the GPU is older than compute capability 8.0";
}

int gpu_count() {
  return gpu_obstacle().empty() ? c10::cuda::device_count() : 0;
}

std::string gpu_identity(int index) {
  const cudaDeviceProp properties = properties_of(index);
  return {properties.uuid.bytes, sizeof(properties.uuid.bytes)};
}

int64_t available_gpu_bytes(c10::Device device) {
  size_t free = 0;
  size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return static_cast<int64_t>(free) + gpu_allocator::getDeviceStats(device.index()).reserved_bytes[0].current;
}

bool pin_memory(void* start, size_t bytes) {
  if (cudaHostRegister(start, bytes, cudaHostRegisterPortable) == cudaSuccess) return true;
  cudaGetLastError();
  return false;
}

void unpin_memory(void* start) {
  cudaHostUnregister(start);
}

kernels::Stream current_stream() {
  return c10::cuda::getCurrentCUDAStream().stream();
}

#else

std::string gpu_obstacle() {
  return "this build has no GPU code, which needs nvcc and a CUDA LibTorch";
}

int gpu_count() {
  return 0;
}

std::string gpu_identity(int /*index*/) {
  return "";
}

int64_t available_gpu_bytes(c10::Device /*device*/) {
  return 0;
}

bool pin_memory(void* /*start*/, size_t /*bytes*/) {
  return false;
}

void unpin_memory(void* /*start*/) {}

#endif

int available_threads(int sharing_cores, int local_ranks) {
  const int bound = omp_get_num_procs() / sharing_cores;
  const std::optional<int> quota = core_quota();
  return std::max(1, quota ? std::min(bound, *quota / local_ranks) : bound);
}

int computing_threads() {
  return at::get_num_threads();
}

void prepare_device([[maybe_unused]] c10::Device device, int threads) {
  install_counting_allocators();
  malloc_trim(0);  // What tokenising has freed would otherwise stay resident, and count against the budgets.
  at::set_num_threads(threads);
  if (device.is_cpu() && threads > 1 && threads == omp_get_num_procs()) throttle_spinning_under_contention();
#ifdef CKPT_WITH_CUDA
  if (device.is_cuda()) prepare_gpu(device);
#endif
}

std::string device_name([[maybe_unused]] c10::Device device) {
#ifdef CKPT_WITH_CUDA
  if (device.is_cuda()) return properties_of(device.index()).name;
#endif
  return "CPU";
}

TensorBytes tensor_bytes(c10::Device device) {
#ifdef CKPT_WITH_CUDA
  if (device.is_cuda()) {
    const auto allocated = gpu_allocator::getDeviceStats(device.index()).allocated_bytes[0];
    return {allocated.current, allocated.peak};
  }
#endif
  return {counter_of(device.type()).held, counter_of(device.type()).peak};
}

void reset_peak_bytes(c10::Device device) {
#ifdef CKPT_WITH_CUDA
  if (device.is_cuda()) return gpu_allocator::resetPeakStats(device.index());
#endif
  counter_of(device.type()).peak = counter_of(device.type()).held.load();
}

void limit_tensor_bytes(c10::Device device, int64_t bytes) {
#ifdef CKPT_WITH_CUDA
  if (device.is_cuda()) {
    const auto total = static_cast<double>(properties_of(device.index()).totalGlobalMem);
    return gpu_allocator::setMemoryFraction(std::min(1.0, static_cast<double>(bytes) / total), device.index());
  }
#endif
  counter_of(device.type()).limit = bytes;
}

}  // namespace ckpt::ops
