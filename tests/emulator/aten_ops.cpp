// ATen's ops on the emulated GPU: LibTorch's CPU code, run on the device's memory as tasks of the current stream.

#include "emulator/aten_ops.h"

#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "emulator/device_memory.h"
#include "emulator/stream.h"
#include "support/host_waits.h"

namespace ckpt::emulator {
namespace {

bool host_may_wait = true;

void host_waits() {
  TORCH_CHECK(host_may_wait, "the host waits for the GPU");
  Stream::current().drain();
}

constexpr c10::DispatchKeySet kDeviceKeys(c10::DispatchKey::CUDA);

at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
                 std::optional<at::Device> /*device*/, std::optional<bool> /*pinned*/,
                 std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &device_allocator(), kDeviceKeys, type.value_or(at::kFloat), format);
}

at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> type,
                         std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                         std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(sizes, strides, &device_allocator(), kDeviceKeys, type.value_or(at::kFloat));
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): ATen's signature
const at::Tensor& resize(const at::Tensor& self, at::IntArrayRef sizes, std::optional<at::MemoryFormat> /*format*/) {
  if (self.sizes() == sizes) return self;
  const size_t bytes = at::detail::computeStorageNbytesContiguous(sizes, self.itemsize(), self.storage_offset());
  if (const c10::Storage& storage = self.storage(); bytes > storage.nbytes()) {
    c10::DataPtr larger = device_allocator().allocate(bytes);
    if (storage.nbytes() > 0) device_allocator().copy_data(larger.get(), storage.data(), storage.nbytes());
    storage.set_data_ptr_noswap(std::move(larger));
    storage.set_nbytes(bytes);
  }
  self.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  return self;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

/// As in CUDA, a copy runs beside the host only if it is asked to and the host's side is pinned.
at::Tensor& copy(at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  const auto reach = [](const at::Tensor& tensor) { return tensor.is_cuda() ? host_view(tensor) : tensor; };
  const auto is_pageable = [](const at::Tensor& tensor) { return tensor.is_cpu() && !is_pinned(tensor.data_ptr()); };
  if (to.numel() == 0) return to;
  const at::Tensor source = non_blocking && is_pageable(from) ? from.clone() : reach(from);
  Stream::current().enqueue([target = reach(to), source] { target.copy_(source); });
  if (is_pageable(to) || (!non_blocking && to.device() != from.device())) host_waits();
  return to;
}

/// cuBLAS adds a product of bf16 matrices to fp32 sums; the CPU has no such op.
at::Tensor& addmm_widened(const at::Tensor& self, const at::Tensor& left, const at::Tensor& right, at::ScalarType type,
                          const at::Scalar& beta, const at::Scalar& alpha, at::Tensor& out) {
  const std::array views{host_view(self), host_view(left), host_view(right), host_view(out)};
  Stream::current().enqueue(
      [=] { views[3].copy_(at::addmm(views[0], views[1].to(type), views[2].to(type), beta, alpha)); });
  return out;
}

/// Puts host views in the place of device tensors, also inside lists.
c10::IValue for_cpu(const c10::IValue& argument, const c10::FunctionSchema& schema) {
  if (argument.isTensor() && argument.toTensor().defined()) {
    const at::Tensor& tensor = argument.toTensor();
    TORCH_CHECK(tensor.is_cuda() || tensor.dim() == 0, schema.name(), " got tensors on both the GPU and the host");
    return tensor.is_cuda() ? host_view(tensor) : tensor;
  }
  if (!argument.isList()) return argument;
  c10::impl::GenericList list(argument.toList().elementType());
  for (const c10::IValue& element : argument.toListRef()) list.push_back(for_cpu(element, schema));
  return list;
}

at::Tensor with_device_memory(const at::Tensor& result) {
  if (!result.defined()) return result;
  const at::Tensor placed = at::empty_like(result, at::kCUDA);
  host_view(placed).copy_(result);
  return placed;
}

/// A boxed call drops its arguments before it copies results that refer to them, so it gets a copy of the stack.
torch::jit::Stack results_of(const c10::OperatorHandle& op, const torch::jit::Stack& arguments) {
  torch::jit::Stack stack = arguments;
  op.callBoxed(stack);
  return stack;
}

/// On a card, ATen compiles these with NVRTC when they are first used, and that fails where only wheels are installed.
void refuse_if_compiled_at_run_time(const std::string& name) {
  for (const char* op : {"exp2", "erfc", "erfinv", "lgamma", "digamma", "sinc", "prod", "i0", "special_"}) {
    TORCH_CHECK(!name.starts_with(std::string("aten::") + op), name, " would need NVRTC; compute it from other ops");
  }
}

/// An op that only fills tensors which it is given is queued. Any other has results whose sizes only the CPU's code
/// knows, so its stream catches up and it runs at once, which is a moment at which a GPU could have run it too.
void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  refuse_if_compiled_at_run_time(schema.name());
  const std::vector<c10::IValue> arguments = torch::jit::pop(*stack, schema.arguments().size());
  torch::jit::Stack call;
  std::vector<at::Tensor> filled;
  bool sizes_are_known = true;
  for (size_t index = 0; index < arguments.size(); ++index) {
    call.push_back(for_cpu(arguments[index], schema));
    if (const c10::AliasInfo* alias = schema.arguments()[index].alias_info()) {
      TORCH_CHECK(alias->isWrite(), schema.name(), " makes a view, and so needs an entry of its own here");
      filled.push_back(arguments[index].toTensor());
      sizes_are_known &= filled.back().numel() > 0;
    }
  }
  if (!filled.empty() && sizes_are_known) {
    Stream::current().enqueue([op, call] { results_of(op, call); });
    stack->insert(stack->end(), filled.begin(), filled.end());
    return;
  }

  const auto lock = lock_gpu();
  Stream::current().drain();
  const torch::jit::Stack results = results_of(op, call);
  for (size_t index = 0; index < results.size(); ++index) {
    if (!filled.empty()) {
      host_view(filled[index].resize_(results[index].toTensor().sizes())).copy_(results[index].toTensor());
      stack->emplace_back(filled[index]);
    } else if (results[index].isTensor()) {
      stack->emplace_back(with_device_memory(results[index].toTensor()));
    } else {
      host_waits();
      stack->push_back(results[index]);
    }
  }
}

TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("resize_", resize);
  library.impl("copy_", copy);
  library.impl("addmm.dtype_out", addmm_widened);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("unfold", at::native::unfold);
}

TORCH_LIBRARY_IMPL(_, CUDA, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<run_on_cpu>());
}

}  // namespace

at::Tensor host_view(const at::Tensor& on_device) {
  if (on_device.numel() == 0) return at::empty(on_device.sizes(), on_device.scalar_type());
  return at::from_blob(on_device.data_ptr(), on_device.sizes(), on_device.strides(), on_device.scalar_type());
}

}  // namespace ckpt::emulator

void ckpt::testing::forbid_host_waits(bool forbidden) {
  emulator::host_may_wait = !forbidden;
}
