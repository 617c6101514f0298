#pragma once

#include <functional>
#include <istream>
#include <optional>

#include "base/json_file.h"

namespace ckpt {

/// Visits the lines of a metrics.jsonl, except one that a crash has torn or that a live run is still writing.
void for_each_metrics_line(std::istream& lines, const std::function<void(const Json&)>& visit);

/// Empty if the key is absent or holds no number. JSON has null for what is not finite.
std::optional<double> figure_of(const Json& line, const std::string& key);

}  // namespace ckpt
