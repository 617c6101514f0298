#include "emulator/grid.h"

#include <deque>
#include <map>
#include <string>

#include "base/arithmetic.h"
#include "emulator/card.h"
#include "emulator/fiber.h"
#include "emulator/guarded_memory.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

// From static_shared.ld.
extern "C" uint64_t static_shared_start[], static_shared_end[];

namespace ckpt::emulator {
namespace {

/// Not with memset, since AddressSanitizer puts forbidden gaps between the variables.
[[gnu::no_sanitize_address]] void fill_static_shared_with_nan() {
  for (volatile uint64_t* word = static_shared_start; word != static_shared_end; ++word) *word = ~uint64_t{0};
}

constexpr int kBarriers = 16;

enum class State : uint8_t { kReady, kAtWarpInstruction, kAtBarrier, kReturned };

void thread_body();

struct Thread {
  Fiber fiber{thread_body};
  State state = State::kReturned;
  int barrier = 0;
  void (*instruction)(const LaneOperands&) = nullptr;
  void* operands = nullptr;
};

struct Barrier {
  int arrived = 0;
  int expected = 0;  ///< 0 for all threads that have not returned.
};

class Block {
 public:
  Block(const std::function<void()>& kernel, int threads, std::span<char> shared, bool reversed)
      : kernel_(kernel), count_(threads), alive_(threads), shared_(shared), reversed_(reversed) {
    static auto* const pool = new std::deque<Thread>;
    while (std::ssize(*pool) < threads) pool->emplace_back();
    for (int index = 0; index < threads; ++index) (threads_[index] = &(*pool)[index])->state = State::kReady;
    fill_with_nan(shared.data(), shared.size());
    fill_static_shared_with_nan();
  }

  /// After a barrier opens, the turn goes back to the first warp, so that it stays as far ahead as it can.
  void run() {
    const int warps = ceil_div(count_, kLanes);
    for (int turn = 0; alive_ > 0;) {
      if (turn == warps) kernel_fault("deadlock: threads wait at a barrier that the others will never reach");
      run_warp(in_order(turn, warps));
      turn = open_barriers() ? 0 : turn + 1;
    }
  }

  void run_this_thread() {
    kernel_();
    --alive_;
    pause(State::kReturned);
  }

  void wait_at_barrier(int number, int threads) {
    Barrier& barrier = barriers_.at(number);
    ++barrier.arrived;
    barrier.expected = threads;
    threads_[threadIdx.x]->barrier = number;
    pause(State::kAtBarrier);
  }

  void run_as_warp(void (*instruction)(const LaneOperands&), void* operands) {
    threads_[threadIdx.x]->instruction = instruction;
    threads_[threadIdx.x]->operands = operands;
    pause(State::kAtWarpInstruction);
  }

  std::span<char> shared() const { return shared_; }

 private:
  int in_order(int turn, int count) const { return reversed_ ? count - 1 - turn : turn; }

  void pause(State state) {
    threads_[threadIdx.x]->state = state;
    Fiber::yield();
  }

  /// Until each of its lanes has returned or is at a barrier.
  void run_warp(int warp) {
    const std::span lanes(&threads_[warp * kLanes], std::min(kLanes, count_ - warp * kLanes));
    do {
      for (int turn = 0; turn < std::ssize(lanes); ++turn) {
        const int lane = in_order(turn, static_cast<int>(lanes.size()));
        if (lanes[lane]->state != State::kReady) continue;
        threadIdx.x = warp * kLanes + lane;
        lanes[lane]->fiber.resume();
      }
    } while (run_instruction(lanes));
  }

  /// False if the lanes wait for none.
  static bool run_instruction(std::span<Thread*> lanes) {
    void (*instruction)(const LaneOperands&) = nullptr;
    LaneOperands operands{};
    bool diverged = false;
    for (size_t lane = 0; lane < lanes.size(); ++lane) {
      Thread& thread = *lanes[lane];
      diverged |= thread.state == State::kAtBarrier;
      if (thread.state != State::kAtWarpInstruction) continue;
      diverged |= instruction != nullptr && instruction != thread.instruction;
      instruction = thread.instruction;
      operands[lane] = thread.operands;
      thread.state = State::kReady;
    }
    if (instruction == nullptr) return false;
    if (diverged) kernel_fault("the lanes of a warp wait at different instructions");
    instruction(operands);
    return true;
  }

  bool open_barriers() {
    bool opened = false;
    for (int number = 0; number < kBarriers; ++number) {
      const auto [arrived, expected] = barriers_[number];
      if (arrived == 0 || arrived < (expected > 0 ? expected : alive_)) continue;
      for (Thread* thread : std::span(threads_.data(), count_)) {
        if (thread->state == State::kAtBarrier && thread->barrier == number) thread->state = State::kReady;
      }
      barriers_[number] = {};
      opened = true;
    }
    return opened;
  }

  const std::function<void()>& kernel_;
  int count_, alive_;
  std::span<char> shared_;
  bool reversed_;
  std::array<Thread*, kMostThreads> threads_;
  std::array<Barrier, kBarriers> barriers_;
};

Block* running = nullptr;
uint64_t serial = 0;

void thread_body() {
  for (;;) running->run_this_thread();
}

std::span<char> shared_memory_of_size(size_t bytes) {
  static auto* const by_size = new std::map<size_t, char*>;
  char*& memory = (*by_size)[bytes];
  if (memory == nullptr) memory = map_between_guards(bytes);
  return {memory, bytes};
}

}  // namespace

void run_grid(dim3 blocks, dim3 threads, size_t shared_bytes, const std::function<void()>& kernel) {
  if (threads.y != 1 || threads.z != 1) fault("only one-dimensional thread blocks are emulated");
  gridDim = blocks;
  blockDim = threads;
  threadIdx = {0, 0, 0};
  const std::span<char> shared = shared_memory_of_size(shared_bytes);
  const bool late = schedule() == Schedule::kLate;
  const uint64_t count = uint64_t{blocks.x} * blocks.y * blocks.z;
  for (uint64_t turn = 0; turn < count; ++turn) {
    const uint64_t index = late ? count - 1 - turn : turn;
    blockIdx = dim3(index % blocks.x, index / blocks.x % blocks.y, index / blocks.x / blocks.y);
    // One launch meets both orders of warps, and under the two schedules each block does.
    Block block(kernel, static_cast<int>(threads.x), shared, late != (__builtin_parityll(index) == 1));
    running = &block;
    ++serial;
    block.run();
  }
  running = nullptr;
}

std::span<char> dynamic_shared() {
  return running->shared();
}

char* shared_at(uint32_t address, uint32_t bytes) {
  const std::span<char> shared = running->shared();
  if (address < kFirstSharedAddress || address - kFirstSharedAddress + uint64_t{bytes} > shared.size()) {
    kernel_fault("an address is outside the block's shared memory");
  }
  if ((address & (bytes - 1)) != 0) kernel_fault("an address in shared memory is misaligned");
  return &shared[address - kFirstSharedAddress];
}

void kernel_fault(const char* what) {
  using std::to_string;
  fault("block (" + to_string(blockIdx.x) + ", " + to_string(blockIdx.y) + ", " + to_string(blockIdx.z) + "), thread " +
        to_string(threadIdx.x) + ": " + what);
}

uint64_t block_serial() {
  return serial;
}

void wait_at_barrier(int number, int threads) {
  running->wait_at_barrier(number, threads);
}

void run_as_warp(void (*instruction)(const LaneOperands&), void* operands) {
  running->run_as_warp(instruction, operands);
}

}  // namespace ckpt::emulator
