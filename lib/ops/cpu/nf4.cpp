#include "ops/kernels/nf4.h"

#include <algorithm>
#include <array>

#include "base/float_rounding.h"
#include "ops/cpu/vectorized.h"

namespace ckpt::kernels {
namespace {

using BlockValues = std::array<float, kNf4BlockElements>;

CKPT_VECTORIZED Nf4Block quantize_block(const BlockValues& values) {
  constexpr Nf4Levels kLevels;
  constexpr float kSmallestScale = 1e-38F;
  constexpr uint32_t kMagnitudeBits = 0x7fffffff;
  // Compared as integers, NaN is the largest magnitude of all, and so is not lost.
  uint32_t largest = 0;
  for (const float value : values) largest = std::max(largest, bits_of(value) & kMagnitudeBits);
  Nf4Block block{float_from_bits(largest), {}};
  const float inverse = 1 / std::max(block.scale, kSmallestScale);

  // A value's code is the number of midpoints between levels that lie below it.
  std::array<uint32_t, kNf4BlockElements> codes{};
  for (int level = 1; level < kNf4Levels; ++level) {
    const float midpoint = (kLevels.at[level - 1] + kLevels.at[level]) / 2;
    for (int index = 0; index < kNf4BlockElements; ++index) codes[index] += values[index] * inverse > midpoint ? 1 : 0;
  }
  for (int index = 0; index < kNf4BlockElements; ++index) {
    block.codes[index / kVectorWidth] |= codes[index] << (4 * (index % kVectorWidth));
  }
  return block;
}

void narrow(float value, float& out) {
  out = value;
}

void narrow(float value, Bf16& out) {
  out.bits = to_bf16(value);
}

template <typename Element>
void widen_blocks(const WidenNf4<Element>& args) {
#pragma omp parallel for if (is_worth_threads(args.count * kNf4BlockElements))
  for (int64_t index = 0; index < args.count; ++index) {
    const Nf4Block& block = args.blocks[index];
    std::array<Element, kNf4Levels> values;
    for (int level = 0; level < kNf4Levels; ++level) narrow(args.levels.at[level] * block.scale, values[level]);
    Element* out = args.out + index * kNf4BlockElements;
    for (const uint32_t word : block.codes) {
      for (int place = 0; place < kVectorWidth; ++place) *out++ = values[Nf4Block::code_in(word, place)];
    }
  }
}

}  // namespace

void quantize_nf4(const float* values, int64_t count, Nf4Block* blocks) {
  for (int64_t first = 0; first < count; first += kNf4BlockElements) {
    BlockValues padded{};
    std::copy_n(values + first, std::min<int64_t>(kNf4BlockElements, count - first), padded.begin());
    *blocks++ = quantize_block(padded);
  }
}

void run(const WidenNf4<float>& args) {
  widen_blocks(args);
}

void run(const WidenNf4<Bf16>& args) {
  widen_blocks(args);
}

}  // namespace ckpt::kernels
