#pragma once

#include <cstdint>
#include <cstring>

#include "base/arithmetic.h"
#include "device/gpu_stream.h"

// This folder describes each kernel without Torch or CUDA types: a struct of pointers and sizes, and the arithmetic
// for one element. `run` executes a struct on the CPU and `launch` queues it on the GPU. Matrices are row-major.

namespace ckpt::kernels {

struct Bf16 {
  uint16_t bits;
};

/// GPU kernels move 16 bytes a thread, so the rows that they cover are multiples of this many elements.
inline constexpr int kVectorWidth = 8;

CKPT_HOST_DEVICE float float_from_bits(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof(value));
  return value;
}

CKPT_HOST_DEVICE uint32_t bits_of(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof(bits));
  return bits;
}

CKPT_HOST_DEVICE float widen(Bf16 value) {
  return float_from_bits(uint32_t{value.bits} << 16);
}

CKPT_HOST_DEVICE float widen(float value) {
  return value;
}

}  // namespace ckpt::kernels
