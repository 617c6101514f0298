#include "config/settings.h"

#include <algorithm>

namespace ckpt {

bool EvalSettings::computes(Metric metric) const {
  using enum Metric;
  constexpr std::array kMetricOfBest{kLoss, kExactMatch, kRouge, kRouge, kRouge, kBleu};
  return std::ranges::count(metrics, metric) > 0 ||
         (best_metric && kMetricOfBest.at(static_cast<size_t>(*best_metric)) == metric);
}

}  // namespace ckpt
