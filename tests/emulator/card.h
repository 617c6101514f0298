#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What the emulated GPU pretends to be. It is chosen in the environment, so that it reaches every rank:
//
//   CKPT_EMULATED_CARDS     the visible cards, by the machine code that each runs: "90a" (default), "86,86", "90"
//   CKPT_EMULATED_SCHEDULE  "early" (default) or "late"
//   CKPT_EMULATED_DEFECT    "ex2" makes that instruction wrong; "shared memory" leaves a block only 48 KiB

namespace ckpt::emulator {

struct Card {
  int capability;  ///< 86 for compute capability 8.6.
  bool has_wgmma;

  /// The most that a thread block may ask for.
  int shared_bytes() const;
};

const std::vector<Card>& cards();

/// A process uses one card.
int current_card();
void set_current_card(int index);

/// The two extremes of what a GPU may do. A correct program gives the same bytes under both.
enum class Schedule : uint8_t {
  kEarly,  ///< Copies and exchanges run as soon as they may, and the computation only when something needs it.
  kLate,   ///< The other way round. Blocks, warps and lanes also take their turns in the opposite order.
};

Schedule schedule();

bool has_defect(const std::string& name);

/// Ends the program, for what is an error or undefined on a GPU.
[[noreturn]] void fault(const std::string& what);

}  // namespace ckpt::emulator
