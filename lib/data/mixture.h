#pragma once

#include <cstdint>
#include <vector>

#include "data/dataset.h"

namespace ckpt::data {

/// Counts the rows that each source of a mixture has given. Nothing is random: each source in turn takes its share of
/// the rows that are left, and carries the fraction of a row over to the next step.
class MixtureCounter {
 public:
  MixtureCounter(const std::vector<MixtureSource>& sources, int64_t batch_size);

  bool can_reach(int64_t total, int64_t batch_size) const { return total >= total_ && batch_size == batch_size_; }

  /// By source, once `total` rows have been taken in all. The time grows with the ramps' steps, and no further.
  std::vector<int64_t> advance_to(int64_t total);

 private:
  void share_out(int64_t rows, int64_t steps_taken);

  std::vector<SourceWeight> weights_;
  int64_t batch_size_;
  int64_t longest_ramp_ = 0;
  int64_t total_ = 0;
  std::vector<int64_t> counts_;
  std::vector<uint32_t> carried_;  ///< In 2^-32 rows. Integers add up the same however the steps are grouped.
};

}  // namespace ckpt::data
