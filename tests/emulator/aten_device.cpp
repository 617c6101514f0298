// Makes the emulated GPU LibTorch's CUDA device. libtorch_cuda, which would register the same things, is not linked.

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "emulator/card.h"
#include "emulator/device_memory.h"
#include "emulator/stream.h"

namespace ckpt::emulator {
namespace {

/// LibTorch looks its hooks up by this name.
class CUDAHooks final : public at::CUDAHooksInterface {
 public:
  explicit CUDAHooks(at::CUDAHooksArgs /*unused*/) {}

  void init() const override {}
  bool hasCUDA() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &pinned_allocator(); }
};

class StreamsAndEvents final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return c10::kCUDA; }
  c10::DeviceIndex deviceCount() const noexcept override { return static_cast<c10::DeviceIndex>(cards().size()); }
  c10::Device getDevice() const override { return {c10::kCUDA, static_cast<c10::DeviceIndex>(current_card())}; }

  void setDevice(c10::Device device) const override {
    TORCH_CHECK(device == getDevice(), "this process uses ", getDevice(), ", not ", device);
  }

  c10::Device exchangeDevice(c10::Device device) const override {
    setDevice(device);
    return device;
  }

  void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}

  c10::Stream getStream(c10::Device /*device*/) const override { return wrap(Stream::current()); }

  c10::Stream getStreamFromGlobalPool(c10::Device /*device*/, bool /*high_priority*/) const override {
    return wrap(Stream::from_pool());
  }

  c10::Stream exchangeStream(c10::Stream stream) const override {
    const c10::Stream before = wrap(Stream::current());
    unwrap(stream).make_current();
    return before;
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex index, c10::EventFlag /*flag*/) const override {
    destroyEvent(std::exchange(*event, new Stream::Event(unwrap(stream).record())), index);
  }

  void block(void* event, const c10::Stream& stream) const override {
    unwrap(stream).wait_for(*static_cast<Stream::Event*>(event));
  }

  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Stream::Event*>(event);
  }

 private:
  c10::Stream wrap(const Stream& stream) const { return c10::Stream(c10::Stream::UNSAFE, getDevice(), stream.id()); }
  static Stream& unwrap(c10::Stream stream) { return Stream::with_id(static_cast<int>(stream.id())); }
};

using at::CUDAHooksRegistry;
using at::RegistererCUDAHooksRegistry;
REGISTER_CUDA_HOOKS(CUDAHooks);
C10_REGISTER_GUARD_IMPL(CUDA, StreamsAndEvents)

}  // namespace
}  // namespace ckpt::emulator
