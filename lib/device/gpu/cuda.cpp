#include <ATen/Context.h>
#include <c10/cuda/CUDAAllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

#include "device/gpu/runtime.h"

namespace ckpt::gpu {
namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;

c10::DeviceIndex narrow(int index) {
  return static_cast<c10::DeviceIndex>(index);
}

Survey take_survey() {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    return {{}, cudaGetErrorString(status)};
  }
  Survey found;
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp card{};
    C10_CUDA_CHECK(cudaGetDeviceProperties(&card, index));
    found.cards.push_back({card.name,
                           {card.uuid.bytes, sizeof(card.uuid.bytes)},
                           10 * card.major + card.minor,
                           static_cast<int64_t>(card.totalGlobalMem)});
  }
  return found;
}

}  // namespace

const Survey& survey() {
  static const Survey found = take_survey();
  return found;
}

int cuda_version() {
  return CUDART_VERSION;
}

void prepare(int index) {
  // Batches of changing size would otherwise fragment the allocator's cache, and a plan that fits would not.
  if (std::getenv("PYTORCH_CUDA_ALLOC_CONF") == nullptr && std::getenv("PYTORCH_ALLOC_CONF") == nullptr) {
    allocator::setAllocatorSettings("expandable_segments:True");
  }
  at::globalContext().lazyInitDevice(at::kCUDA);
  c10::cuda::set_device(narrow(index), /*force=*/true);
  // Otherwise cuBLAS may round the partial sums of a split product to bf16.
  at::globalContext().setAllowBF16ReductionCuBLAS(false);
}

TensorBytes tensor_bytes(int index) {
  const auto allocated = allocator::getDeviceStats(narrow(index)).allocated_bytes[0];
  return {allocated.current, allocated.peak};
}

void reset_peak_bytes(int index) {
  allocator::resetPeakStats(narrow(index));
}

void limit_tensor_bytes(int index, int64_t bytes) {
  const auto total = static_cast<double>(survey().cards.at(index).bytes);
  allocator::setMemoryFraction(std::min(1.0, static_cast<double>(bytes) / total), narrow(index));
}

int64_t available_bytes(int index) {
  size_t free = 0;
  size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return static_cast<int64_t>(free) + allocator::getDeviceStats(narrow(index)).reserved_bytes[0].current;
}

bool pin_memory(void* start, size_t bytes) {
  if (cudaHostRegister(start, bytes, cudaHostRegisterPortable) == cudaSuccess) return true;
  cudaGetLastError();
  return false;
}

void unpin_memory(void* start) {
  cudaHostUnregister(start);
}

GpuStream current_stream() {
  return c10::cuda::getCurrentCUDAStream().stream();
}

}  // namespace ckpt::gpu
