#include "engine/float_pieces.h"

#include "ops/kernels/flat_buffers.h"
#include "ops/kernels/nf4.h"

namespace ckpt {
namespace {

using kernels::Bf16;
using kernels::SplitMaster;

/// The buffer's own elements if they are in host memory; else a copy, which `room` holds.
template <typename Element>
const Element* readable(const StateBuffer& buffer, std::unique_ptr<Element[]>& room) {
  const at::Tensor& tensor = buffer.tensor();
  if (tensor.defined() && tensor.is_cpu()) return static_cast<const Element*>(tensor.data_ptr());
  room = std::make_unique_for_overwrite<Element[]>(buffer.elements());
  buffer.read(room.get());
  return room.get();
}

}  // namespace

void store_floats(std::span<const float> floats, const StateBuffer& values, const StateBuffer& remainders) {
  if (values.type() == at::kFloat) {
    values.write(floats.data());
    return;
  }
  if (values.type() == at::kByte) {
    std::vector<kernels::Nf4Block> blocks(ceil_div(floats.size(), kernels::kNf4BlockElements));
    kernels::quantize_nf4(floats.data(), std::ssize(floats), blocks.data());
    values.write(blocks.data());
    return;
  }
  const auto high = std::make_unique_for_overwrite<Bf16[]>(floats.size());
  const auto low = std::make_unique_for_overwrite<int16_t[]>(floats.size());
#pragma omp simd
  for (size_t index = 0; index < floats.size(); ++index) {
    high[index].bits = SplitMaster::of(floats[index]).value.bits;
    low[index] = SplitMaster::of(floats[index]).remainder;
  }
  values.write(high.get());
  if (remainders.defined()) remainders.write(low.get());
}

void load_floats(const StateBuffer& values, const StateBuffer& remainders, std::span<float> floats) {
  if (values.type() == at::kFloat) {
    values.read(floats.data());
    return;
  }
  TORCH_INTERNAL_ASSERT(values.type() == at::kBFloat16);
  std::unique_ptr<Bf16[]> high_room;
  std::unique_ptr<int16_t[]> low_room;
  const Bf16* high = readable(values, high_room);
  const int16_t* low = remainders.defined() ? readable(remainders, low_room) : nullptr;
  for (size_t index = 0; index < floats.size(); ++index) {
    floats[index] = SplitMaster{high[index], low != nullptr ? low[index] : int16_t{0}}.master();
  }
}

}  // namespace ckpt
