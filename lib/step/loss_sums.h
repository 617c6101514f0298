#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ckpt {

/// A figure that an objective reports beside its loss.
struct NamedFigure {
  std::string name;
  double value = 0;
};

/// An objective's loss and metrics, summed over `count` things of its choice, such as label tokens.
struct LossSums {
  double loss = 0;
  std::vector<NamedFigure> metrics;
  int64_t count = 0;

  void add(const LossSums& more) {
    loss += more.loss;
    count += more.count;
    metrics.resize(more.metrics.size());
    for (size_t index = 0; index < metrics.size(); ++index) {
      metrics[index] = {more.metrics[index].name, metrics[index].value + more.metrics[index].value};
    }
  }

  std::vector<NamedFigure> mean_metrics() const {
    std::vector<NamedFigure> means = metrics;
    for (NamedFigure& metric : means) metric.value /= static_cast<double>(count);
    return means;
  }
};

}  // namespace ckpt
