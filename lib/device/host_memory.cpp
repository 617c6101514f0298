#include "device/host_memory.h"

#include <ATen/ATen.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <sys/mman.h>

#include "base/log.h"
#include "device/gpu/runtime.h"

namespace ckpt {
namespace {

c10::Stream current_stream_on(c10::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

std::shared_ptr<c10::Event> mark(c10::Stream stream) {
  auto event = std::make_shared<c10::Event>(stream.device_type());
  event->record(stream);
  return event;
}

Pending work_queued_in(c10::Stream stream) {
  return Pending([done = mark(stream), device = stream.device()] { done->block(current_stream_on(device)); });
}

}  // namespace

at::Tensor mapped_zeros(int64_t elements, at::ScalarType type, c10::Device device) {
  const size_t bytes = elements * c10::elementSize(type);
  if (bytes == 0) return at::empty({0}, type);
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  madvise(pages, bytes, MADV_HUGEPAGE);
  // Faulting the pages in here keeps that slow part outside the driver's lock.
  constexpr size_t kStripeBytes = 2 << 20;
#pragma omp parallel for if (device.is_cuda())
  for (size_t first = 0; first < bytes; first += kStripeBytes) {
    memset(static_cast<char*>(pages) + first, 0, std::min(kStripeBytes, bytes - first));
  }
  const c10::DeviceGuard on_device(device);
  const bool pinned = device.is_cuda() && gpu::pin_memory(pages, bytes);
  if (static std::atomic_flag warned; device.is_cuda() && !pinned && !warned.test_and_set()) {
    log::warning("host memory cannot be pinned, so copies to and from the GPU will be slow; raise `ulimit -l`");
  }
  const auto release = [bytes, pinned](void* start) {
    if (pinned) gpu::unpin_memory(start);
    munmap(start, bytes);
  };
  return at::from_blob(pages, {elements}, release, at::TensorOptions(type), c10::Device(c10::kCPU));
}

void copy_bytes(const at::Tensor& to, const at::Tensor& from) {
  if (to.numel() == 0) return;
  if (to.is_cpu() && from.is_cpu()) {
    memcpy(to.data_ptr(), from.data_ptr(), to.nbytes());
  } else {
    to.copy_(from);
  }
}

Pending work_queued_on(c10::Device device) {
  return device.is_cuda() ? work_queued_in(current_stream_on(device)) : Pending();
}

SideStream::SideStream(c10::Device device, bool urgent) {
  if (device.is_cuda()) stream_ = c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device, urgent);
}

Pending SideStream::run(const std::function<void()>& work) const {
  if (!stream_) {
    work();
    return {};
  }
  mark(current_stream_on(stream_->device()))->block(*stream_);
  then(work);
  return work_queued_in(*stream_);
}

void SideStream::then(const std::function<void()>& work) const {
  const c10::OptionalStreamGuard in_stream(stream_);
  work();
}

CopyStream::CopyStream(c10::Device device, Direction direction)
    : SideStream(device), device_(device), direction_(direction) {}

Pending CopyStream::copy(const at::Tensor& to, const at::Tensor& from) const {
  backend_of(device_).count(direction_ == Direction::kToDevice ? &Work::uploaded_bytes : &Work::downloaded_bytes,
                            static_cast<double>(to.nbytes()));
  return run([&] { to.copy_(from, /*non_blocking=*/true); });
}

}  // namespace ckpt
