#include "ops/device.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <omp.h>

#ifdef CKPT_WITH_CUDA
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>
#endif

#include "ops/counting_allocator.h"

namespace ckpt::ops {

int available_threads() {
  return omp_get_num_procs();
}

void prepare_device(c10::Device device, int threads) {
  install_counting_allocator();
  at::set_num_threads(threads);
  if (!device.is_cuda()) return;
  at::globalContext().lazyInitDevice(at::kCUDA);
  // Otherwise cuBLAS may round the partial sums of a split product to bf16.
  at::globalContext().setAllowBF16ReductionCuBLAS(false);
}

#ifdef CKPT_WITH_CUDA

std::string gpu_obstacle() {
  int major = 0;
  const cudaError_t status = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  if (status == cudaErrorInsufficientDriver) return "no GPU driver for this version of CUDA is installed";
  if (status != cudaSuccess) return std::string("no GPU is usable (") + cudaGetErrorString(status) + ")";
  return major >= 8 ? "" : "the GPU is older than compute capability 8.0";
}

std::string device_name(c10::Device device) {
  if (!device.is_cuda()) return "CPU";
  cudaDeviceProp properties{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, device.index()));
  return properties.name;
}

int64_t peak_tensor_bytes(c10::Device device) {
  if (!device.is_cuda()) return peak_cpu_tensor_bytes();
  return c10::cuda::CUDACachingAllocator::getDeviceStats(device.index()).allocated_bytes[0].peak;
}

kernels::Stream current_stream() {
  return c10::cuda::getCurrentCUDAStream().stream();
}

#else

std::string gpu_obstacle() {
  return "this build has no GPU code, which needs nvcc and a CUDA LibTorch";
}

std::string device_name(c10::Device /*device*/) {
  return "CPU";
}

int64_t peak_tensor_bytes(c10::Device /*device*/) {
  return peak_cpu_tensor_bytes();
}

#endif

}  // namespace ckpt::ops
