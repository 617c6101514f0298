#pragma once

#include "plan/budgets.h"
#include "plan/estimate.h"

// Estimates against budgets.

namespace ckpt {

/// What is left of the host's budget; negative if the estimate is over it.
int64_t host_room(const Estimate& estimate, const Budgets& budgets);

/// What it takes of the disk's budget.
int64_t disk_bytes(const Estimate& estimate, const Budgets& budgets);

/// The bytes by which it is over the tightest budget; 0 or less if it fits.
int64_t excess_of(const Estimate& estimate, const Budgets& budgets);

inline bool fits(const Estimate& estimate, const Budgets& budgets) {
  return excess_of(estimate, budgets) <= 0;
}

/// Remembers the leanest of the estimates that a search has tried, to say what would fit when none of them does.
class NearMisses {
 public:
  /// Both must outlive it.
  NearMisses(const Job& job, const Budgets& budgets) : job_(job), budgets_(budgets) {}

  void add(const Estimate& estimate);

  /// MemoryError, after at least one `add`.
  [[noreturn]] void refuse() const;

 private:
  /// The settings under which it fits.
  std::string needs(const Estimate& estimate) const;
  std::string disk_setting(const Estimate& estimate) const;

  const Job& job_;
  const Budgets& budgets_;
  /// By the device's memory: of all, of those within the other budgets, and of those among them that use no disk.
  std::optional<Estimate> leanest_, within_others_, without_disk_;
};

}  // namespace ckpt
