#include "report/metrics_lines.h"

#include <nlohmann/json.hpp>

namespace ckpt {

void for_each_metrics_line(std::istream& lines, const std::function<void(const Json&)>& visit) {
  for (std::string text; std::getline(lines, text);) {
    const Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (figure_of(line, "step")) visit(line);
  }
}

std::optional<double> figure_of(const Json& line, const std::string& key) {
  const auto found = line.find(key);
  return found != line.end() && found->is_number() ? std::optional(found->get<double>()) : std::nullopt;
}

}  // namespace ckpt
