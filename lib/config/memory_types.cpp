#include "config/memory_types.h"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace ckpt::config {
namespace {

struct Unit {
  const char* name;
  int64_t bytes;
};

constexpr auto kUnits = std::to_array<Unit>({{"TiB", int64_t{1} << 40},
                                             {"GiB", 1 << 30},
                                             {"MiB", 1 << 20},
                                             {"TB", 1'000'000'000'000},
                                             {"GB", 1'000'000'000},
                                             {"MB", 1'000'000},
                                             {"KiB", 1 << 10},
                                             {"KB", 1'000},
                                             {"B", 1}});
constexpr double kMostBytes = 0x1p53;

/// In the order of the enumerators.
constexpr std::array kRecomputeNames{"auto", "none", "selective", "block"};

}  // namespace

Json ByteSize::schema() {
  return {{"type", "string"}, {"pattern", "^[0-9.][0-9.eE+-]* ?([KMGTkmgt][Ii]?)?[Bb]$"}};
}

int64_t ByteSize::read(const Json& value, const Place& place) {
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  double amount = 0;
  const char* suffix = std::from_chars(text.data(), text.data() + text.size(), amount).ptr;
  if (*suffix == ' ') ++suffix;
  for (const Unit& unit : kUnits) {
    const double bytes = amount * static_cast<double>(unit.bytes);
    if (strcasecmp(suffix, unit.name) != 0 || !(bytes >= 1)) continue;
    if (bytes > kMostBytes) refuse(value, place, "at most 8192TiB");
    return std::llround(bytes);
  }
  refuse(value, place, describe());
}

Json ByteSize::write(int64_t bytes) {
  const Unit& unit = *std::ranges::find_if(kUnits, [&](const Unit& each) { return bytes % each.bytes == 0; });
  return concat(bytes / unit.bytes, unit.name);
}

Json NameOrSegments::schema() {
  return any_of({{{"enum", kRecomputeNames}}, object_schema({{"segments", Integer(1).schema()}}, {"segments"})});
}

RecomputeChoice NameOrSegments::read(const Json& value, const Place& place) {
  if (value.size() == 1 && value.contains("segments")) {
    return {Recompute::kSegments, Integer(1).read(value["segments"], place)};
  }
  for (size_t index = 0; index < kRecomputeNames.size(); ++index) {
    if (value == kRecomputeNames[index]) return {static_cast<Recompute>(index)};
  }
  refuse(value, place, describe());
}

Json NameOrSegments::write(const RecomputeChoice& choice) {
  if (choice.kind == Recompute::kSegments) return {{"segments", choice.segments}};
  return kRecomputeNames.at(static_cast<size_t>(choice.kind));
}

}  // namespace ckpt::config
