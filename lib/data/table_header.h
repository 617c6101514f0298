#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/settings.h"

namespace ckpt::data {

struct HeaderPlace {
  size_t index = 0;  ///< Among the lines given.
  char separator = ',';
  bool padded = false;  ///< A space follows each separator.
};

/// The first line that names the source and target fields, or else the first that names a field which makes a row by
/// itself.
std::optional<HeaderPlace> find_header(std::span<const std::string> lines, char usual_separator,
                                       const DataSettings& settings);

/// The columns that have the field's very name, or else those that differ only in letter case or outer spaces.
std::vector<size_t> columns_named(const std::string& field, std::span<const std::string> header);

}  // namespace ckpt::data
