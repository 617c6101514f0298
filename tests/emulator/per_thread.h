#pragma once

#include <array>

#include "emulator/grid.h"

namespace ckpt::emulator {

/// State that an instruction keeps for each thread of the running block. `State::clear` runs when a new block starts.
template <typename State>
class PerThread {
 public:
  /// The running thread's.
  State& own() {
    Entry& entry = entries_[threadIdx.x];
    if (entry.block != block_serial()) entry.state.clear();
    entry.block = block_serial();
    return entry.state;
  }

 private:
  struct Entry {
    uint64_t block = 0;
    State state;
  };

  std::array<Entry, kMostThreads> entries_;
};

}  // namespace ckpt::emulator
