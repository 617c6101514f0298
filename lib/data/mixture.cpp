#include "data/mixture.h"

#include <algorithm>
#include <cmath>

namespace ckpt::data {
namespace {

constexpr int kFractionBits = 32;
constexpr uint32_t kHalfRow = uint32_t{1} << (kFractionBits - 1);

}  // namespace

MixtureCounter::MixtureCounter(const std::vector<MixtureSource>& sources, int64_t batch_size)
    : batch_size_(batch_size), counts_(sources.size()), carried_(sources.size(), kHalfRow) {
  for (const MixtureSource& source : sources) {
    weights_.push_back(source.weight);
    longest_ramp_ = std::max(longest_ramp_, source.weight.ramp_steps);
  }
}

std::vector<int64_t> MixtureCounter::advance_to(int64_t total) {
  while (total_ < total) {
    const int64_t steps_taken = total_ / batch_size_;
    const int64_t until = steps_taken < longest_ramp_ ? std::min(total, (steps_taken + 1) * batch_size_) : total;
    share_out(until - total_, steps_taken);
    total_ = until;
  }
  return counts_;
}

void MixtureCounter::share_out(int64_t rows, int64_t steps_taken) {
  // Summed from the end, so that the last source with any weight has a share of exactly 1.
  std::vector<double> weight_from(weights_.size() + 1);
  for (size_t i = weights_.size(); i-- > 0;) weight_from[i] = weights_[i].after(steps_taken) + weight_from[i + 1];
  for (size_t i = 0; rows > 0; ++i) {
    const double share = weights_.at(i).after(steps_taken) / weight_from[i];
    const __int128_t due = __int128_t{rows} * std::llround(std::ldexp(share, kFractionBits)) + carried_[i];
    const auto taken = static_cast<int64_t>(due >> kFractionBits);
    carried_[i] = static_cast<uint32_t>(due);
    counts_[i] += taken;
    rows -= taken;
  }
}

}  // namespace ckpt::data
