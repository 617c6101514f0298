#include "config/settings.h"

#include <algorithm>
#include <cmath>

namespace ckpt {

double SourceWeight::after(int64_t steps_taken) const {
  if (steps_taken >= ramp_steps) return final;
  return std::lerp(initial, final, static_cast<double>(steps_taken) / static_cast<double>(ramp_steps));
}

std::vector<SourceWeight> mixture_weights(const std::vector<DataSource>& sources) {
  std::vector<SourceWeight> weights;
  if (std::ranges::none_of(sources, [](const DataSource& source) { return source.weight.has_value(); })) return weights;
  for (const DataSource& source : sources) weights.push_back(source.weight.value_or(SourceWeight()));
  return weights;
}

bool EvalSettings::computes(Metric metric) const {
  using enum Metric;
  constexpr std::array kMetricOfBest{kLoss, kExactMatch, kRouge, kRouge, kRouge, kBleu};
  return std::ranges::count(metrics, metric) > 0 ||
         (best_metric && kMetricOfBest.at(static_cast<size_t>(*best_metric)) == metric);
}

}  // namespace ckpt
