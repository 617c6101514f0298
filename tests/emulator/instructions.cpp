// Instructions on single values, barriers and shuffles.

#include "emulator/card.h"
#include "ops/cuda/ptx.cuh"

namespace ckpt::emulator {
namespace {

struct Shuffle {
  uint32_t value;
  int source;
  uint32_t result;
};

void shuffle(const LaneOperands& lanes) {
  constexpr uint32_t kUndefined = ~0U;
  for (void* lane : lanes) {
    if (lane == nullptr) continue;
    Shuffle& own = *static_cast<Shuffle*>(lane);
    const auto* source = static_cast<const Shuffle*>(lanes[own.source % kLanes]);
    own.result = source != nullptr ? source->value : kUndefined;
  }
}

uint32_t round_to_bf16(float value) {
  const uint32_t bits = __float_as_uint(value);
  return std::isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16) % 2) >> 16;
}

}  // namespace

uint32_t round_to_fp8(float value, bool e5m2) {
  if (std::isnan(value)) return 0x7f;
  const int mantissa_bits = e5m2 ? 2 : 3;
  const int lowest_exponent = e5m2 ? -14 : -6;
  const float magnitude = std::min(std::abs(value), e5m2 ? 57344.0F : 448.0F);
  const int exponent = std::max(std::ilogb(magnitude), lowest_exponent);
  // With the leading 1, which counts as the first step of the exponent.
  const auto steps = static_cast<uint32_t>(std::nearbyint(std::ldexp(magnitude, mantissa_bits - exponent)));
  return (std::signbit(value) ? 0x80 : 0) | (((exponent - lowest_exponent) << mantissa_bits) + steps);
}

}  // namespace ckpt::emulator

void __syncthreads() {
  ckpt::emulator::wait_at_barrier(0, 0);
}

void __syncwarp() {
  ckpt::emulator::run_as_warp([](const ckpt::emulator::LaneOperands& /*lanes*/) {}, nullptr);
}

uint32_t __shfl_sync(unsigned mask, uint32_t value, int lane) {
  if (mask != ~0U) ckpt::emulator::kernel_fault("a shuffle among some of the lanes is not emulated");
  ckpt::emulator::Shuffle operands{value, lane, 0};
  ckpt::emulator::run_as_warp(ckpt::emulator::shuffle, &operands);
  return operands.result;
}

namespace ckpt::kernels::ptx {

void trap() {
  emulator::kernel_fault("trap");
}

uint32_t pack_bf16(float low, float high) {
  return emulator::round_to_bf16(high) << 16 | emulator::round_to_bf16(low);
}

float exp2_approx(float x) {
  static const bool defective = emulator::has_defect("ex2");
  const float power = defective ? std::exp(x) : std::exp2(x);
  return std::fpclassify(power) == FP_SUBNORMAL ? 0 : power;
}

uint32_t permute_bytes(uint32_t first, uint32_t second, uint32_t selector) {
  const uint64_t bytes = uint64_t{second} << 32 | first;
  uint32_t result = 0;
  for (int index = 0; index < 4; ++index) {
    const uint32_t nibble = selector >> 4 * index & 0xf;
    const uint32_t picked = bytes >> 8 * (nibble % 8) & 0xff;
    result |= (nibble < 8 ? picked : picked / 0x80 * 0xff) << 8 * index;
  }
  return result;
}

char* dynamic_shared_memory() {
  return emulator::dynamic_shared().data();
}

uint32_t shared_address(const void* pointer) {
  return emulator::kFirstSharedAddress + (static_cast<const char*>(pointer) - dynamic_shared_memory());
}

}  // namespace ckpt::kernels::ptx
