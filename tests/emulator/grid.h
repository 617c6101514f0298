#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>

#include "cuda_runtime.h"

// Runs a kernel's threads as fibers, one block at a time. Each warp runs as far ahead of the others as its barriers
// allow, and each lane as far as its warp's instructions allow, since lock step would hide a missing barrier.

namespace ckpt::emulator {

inline constexpr int kLanes = 32;
inline constexpr int kMostThreads = 1024;  ///< Of a block.

/// `kernel` is called once for each thread.
void run_grid(dim3 blocks, dim3 threads, size_t shared_bytes, const std::function<void()>& kernel);

/// The running block's dynamic shared memory. It starts as NaN.
std::span<char> dynamic_shared();

/// As on a GPU, dynamic shared memory need not start at an address that is a multiple of more than 16.
inline constexpr uint32_t kFirstSharedAddress = 16;

/// Where those bytes of dynamic shared memory are; a fault if they are outside it or not aligned to their size.
char* shared_at(uint32_t address, uint32_t bytes);

/// As `fault`, naming the running block and thread.
[[noreturn]] void kernel_fault(const char* what);

/// Different for each block that this process runs.
uint64_t block_serial();

/// Waits until so many of the block's threads are at that barrier; with 0, all that have not returned.
void wait_at_barrier(int number, int threads);

/// Each lane's operands; null for a lane that has returned.
using LaneOperands = std::array<void*, kLanes>;

/// Waits until the whole warp has come with the same `instruction`, which then runs once for all.
void run_as_warp(void (*instruction)(const LaneOperands&), void* operands);

/// For an instruction that is undefined unless all lanes take part.
template <typename Operands>
std::array<Operands*, kLanes> whole_warp(const LaneOperands& lanes) {
  std::array<Operands*, kLanes> typed{};
  for (int lane = 0; lane < kLanes; ++lane) {
    if (lanes[lane] == nullptr) kernel_fault("a lane has returned before an instruction that needs the whole warp");
    typed[lane] = static_cast<Operands*>(lanes[lane]);
  }
  return typed;
}

}  // namespace ckpt::emulator
