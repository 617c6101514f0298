#include "report/run_comparison.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "report/run_summary.h"

namespace ckpt {
namespace {

struct Run {
  std::string name;
  Json description;
  Json settings = Json::object();  ///< By dotted key.
};

void flatten(const Json& section, const std::string& prefix, Json& flat) {
  for (const auto& [key, value] : section.items()) {
    if (value.is_object()) {
      flatten(value, prefix + key + '.', flat);
    } else if (!value.is_null()) {
      flat[prefix + key] = value;
    }
  }
}

Run read_run(const std::filesystem::path& folder) {
  Run run{folder.has_filename() ? folder : folder.parent_path(), describe_run(folder)};
  flatten(recorded_config(folder), "", run.settings);
  run.settings.erase("output_dir");
  return run;
}

/// A run that failed before it wrote its config has no say.
std::vector<std::string> differing_keys(const std::vector<Run>& runs) {
  std::vector<std::string> keys;
  for (const Run& run : runs) {
    for (const auto& item : run.settings.items()) {
      const auto differs = [&](const Run& other) {
        return !other.settings.empty() && other.settings.value(item.key(), Json()) != item.value();
      };
      if (std::ranges::count(keys, item.key()) == 0 && std::ranges::any_of(runs, differs)) keys.push_back(item.key());
    }
  }
  return keys;
}

Cell exact_cell(const Json& value) {
  if (value.is_null()) return {};
  if (value.is_string()) return {value.get<std::string>()};
  // A spreadsheet keeps 15 digits, which would change a long seed.
  const bool is_long = value.is_number_integer() && std::abs(value.get<double>()) >= 1e15;
  return {value.dump(), value.is_boolean() || (value.is_number() && !is_long)};
}

struct Column {
  const char* title;
  const char* pointer;  ///< Into the run's description.
  std::string (*rounded)(double) = nullptr;
};

std::string four_decimals(double value) {
  return format_fixed(value, 4);
}

std::string whole(double value) {
  return format_fixed(value, 0);
}

std::string size(double bytes) {
  return format_bytes(std::llround(bytes));
}

constexpr auto kColumns = std::to_array<Column>({{"status", "/status"},
                                                 {"step", "/step"},
                                                 {"loss", "/loss", four_decimals},
                                                 {"best_metric", "/best/metric"},
                                                 {"best_value", "/best/value", four_decimals},
                                                 {"best_step", "/best/step"},
                                                 {"tokens_per_second", "/tokens_per_second", whole},
                                                 {"peak_device_bytes", "/peak_device_bytes", size},
                                                 {"peak_host_bytes", "/peak_host_bytes", size},
                                                 {"error", "/error"}});

Cell figure_cell(const Run& run, const Column& column, FigureStyle style) {
  const Json::json_pointer pointer(column.pointer);
  const Json value = run.description.contains(pointer) ? run.description.at(pointer) : Json();
  const bool rounds = style == FigureStyle::kRounded && column.rounded != nullptr && value.is_number();
  return rounds ? Cell{column.rounded(value.get<double>())} : exact_cell(value);
}

}  // namespace

Table compare_runs(std::span<const std::filesystem::path> folders, FigureStyle style) {
  std::vector<Run> runs;
  std::ranges::transform(folders, std::back_inserter(runs), read_run);
  const std::vector<std::string> keys = differing_keys(runs);

  Table table{{Cell{"run"}}};
  for (const std::string& key : keys) table.back().push_back({key});
  for (const Column& column : kColumns) table.back().push_back({column.title});
  for (const Run& run : runs) {
    std::vector<Cell>& row = table.emplace_back(1, Cell{run.name});
    for (const std::string& key : keys) row.push_back(exact_cell(run.settings.value(key, Json())));
    for (const Column& column : kColumns) row.push_back(figure_cell(run, column, style));
  }
  return table;
}

}  // namespace ckpt
