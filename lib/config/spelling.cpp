#include "config/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace ckpt::config {
namespace {

/// Levenshtein distance as a share of the longer name, so that short names are not near to everything.
double distance(std::string_view left, std::string_view right) {
  std::vector<size_t> edits(right.size() + 1);
  std::iota(edits.begin(), edits.end(), 0);
  for (const char letter : left) {
    size_t diagonal = edits[0]++;
    for (size_t i = 1; i < edits.size(); ++i) {
      const size_t replaced = diagonal + (letter == right[i - 1] ? 0 : 1);
      diagonal = std::exchange(edits[i], std::min({replaced, edits[i] + 1, edits[i - 1] + 1}));
    }
  }
  return static_cast<double>(edits.back()) / static_cast<double>(std::max({left.size(), right.size(), size_t{1}}));
}

std::string_view last_part(std::string_view name) {
  return name.substr(name.rfind('.') + 1);
}

}  // namespace

std::string_view nearest_name(std::string_view name, std::span<const std::string_view> known) {
  return *std::ranges::min_element(known, {}, [&](std::string_view candidate) {
    return distance(name, candidate) + distance(last_part(name), last_part(candidate));
  });
}

}  // namespace ckpt::config
