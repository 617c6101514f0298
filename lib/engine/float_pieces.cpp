#include "engine/float_pieces.h"

#include <ATen/ATen.h>

#include "ops/kernels/flat_buffers.h"

namespace ckpt {
namespace {

using kernels::Bf16;
using kernels::SplitMaster;

at::Tensor on_host(const void* elements, const at::Tensor& like) {
  return at::from_blob(const_cast<void*>(elements), like.sizes(), like.scalar_type());
}

/// The tensor's own elements if they are in host memory; else a copy, which `room` holds.
template <typename Element>
const Element* readable(const at::Tensor& tensor, std::unique_ptr<Element[]>& room) {
  if (tensor.is_cpu()) return static_cast<const Element*>(tensor.data_ptr());
  room = std::make_unique_for_overwrite<Element[]>(tensor.numel());
  copy_bytes(on_host(room.get(), tensor), tensor);
  return room.get();
}

}  // namespace

void copy_bytes(const at::Tensor& to, const at::Tensor& from) {
  if (to.numel() == 0) return;
  if (to.is_cpu() && from.is_cpu()) {
    memcpy(to.data_ptr(), from.data_ptr(), to.nbytes());
  } else {
    to.copy_(from);
  }
}

void store_floats(std::span<const float> floats, const at::Tensor& values, const at::Tensor& remainders) {
  if (values.scalar_type() == at::kFloat) {
    copy_bytes(values, on_host(floats.data(), values));
    return;
  }
  const auto high = std::make_unique_for_overwrite<Bf16[]>(floats.size());
  const auto low = std::make_unique_for_overwrite<int16_t[]>(floats.size());
#pragma omp simd
  for (size_t index = 0; index < floats.size(); ++index) {
    high[index].bits = SplitMaster::of(floats[index]).value.bits;
    low[index] = SplitMaster::of(floats[index]).remainder;
  }
  copy_bytes(values, on_host(high.get(), values));
  if (remainders.defined()) copy_bytes(remainders, on_host(low.get(), remainders));
}

void load_floats(const at::Tensor& values, const at::Tensor& remainders, std::span<float> floats) {
  if (values.scalar_type() == at::kFloat) {
    copy_bytes(on_host(floats.data(), values), values);
    return;
  }
  std::unique_ptr<Bf16[]> high_room;
  std::unique_ptr<int16_t[]> low_room;
  const Bf16* high = readable(values, high_room);
  const int16_t* low = remainders.defined() ? readable(remainders, low_room) : nullptr;
  for (size_t index = 0; index < floats.size(); ++index) {
    floats[index] = SplitMaster{high[index], low != nullptr ? low[index] : int16_t{0}}.master();
  }
}

}  // namespace ckpt
