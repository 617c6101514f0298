#pragma once

#include <atomic>
#include <cstdint>

namespace ckpt {

/// While one lives on any rank, the job may stand still without counting as stalled: for a download, say, or a slow
/// disk. The counts are the process's, and its watchdog reads them.
class StallExemption {
 public:
  StallExemption() { ++alive; }
  ~StallExemption() {
    ++ended;
    --alive;
  }
  StallExemption(const StallExemption&) = delete;
  StallExemption& operator=(const StallExemption&) = delete;

  static inline std::atomic<int> alive = 0;
  static inline std::atomic<int64_t> ended = 0;  ///< An end counts as progress.
};

}  // namespace ckpt
