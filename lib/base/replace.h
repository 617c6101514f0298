#pragma once

#include <string>
#include <string_view>

namespace ckpt {

/// Replaces from left to right and never searches what it put in. `from` must not be empty.
inline std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t found = text.find(from); found != std::string_view::npos; found = text.find(from)) {
    result.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
  }
  return result.append(text);
}

}  // namespace ckpt
