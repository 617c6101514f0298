// `cp.async` does its worst: the target is NaN from the start of the copy until its thread waits for it.

#include "emulator/async_copies.h"

#include <bitset>
#include <vector>

#include "emulator/guarded_memory.h"
#include "emulator/per_thread.h"
#include "ops/cuda/ptx.cuh"

namespace ckpt::emulator {
namespace {

struct Copy {
  char* to;
  uint32_t bytes;
  std::array<char, 16> data;
};

PerThread<std::vector<Copy>> in_flight;

std::bitset<kMostThreads>& unfenced_threads() {
  static std::bitset<kMostThreads> threads;
  static uint64_t block = 0;
  if (block != block_serial()) threads.reset();
  block = block_serial();
  return threads;
}

void start_copy(uint32_t shared, uint32_t bytes, const void* from, int read_bytes) {
  Copy& copy = in_flight.own().emplace_back(Copy{shared_at(shared, bytes), bytes, {}});
  if (reinterpret_cast<uintptr_t>(from) % bytes != 0) kernel_fault("the source of a cp.async is misaligned");
  if (read_bytes > 0) memcpy(copy.data.data(), from, read_bytes);
  fill_with_nan(copy.to, bytes);
}

}  // namespace

bool has_unfenced_copies() {
  return unfenced_threads().any();
}

}  // namespace ckpt::emulator

namespace ckpt::kernels::ptx {

void cp_async_16(uint32_t shared, const void* from, int bytes) {
  emulator::start_copy(shared, 16, from, bytes);
}

void cp_async_4(uint32_t shared, const void* from, int bytes) {
  emulator::start_copy(shared, 4, from, bytes);
}

void cp_async_wait_all() {
  std::vector<emulator::Copy>& copies = emulator::in_flight.own();
  for (const emulator::Copy& copy : copies) memcpy(copy.to, copy.data.data(), copy.bytes);
  if (!copies.empty()) emulator::unfenced_threads().set(threadIdx.x);
  copies.clear();
}

void fence_proxy_async() {
  emulator::unfenced_threads().reset(threadIdx.x);
}

}  // namespace ckpt::kernels::ptx
