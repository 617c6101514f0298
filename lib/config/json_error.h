#pragma once

#include <string>
#include <string_view>

namespace ckpt {

/// A JSON parser's message without its error number and its echo of the input, which can be long and need not be
/// UTF-8.
inline std::string json_error_cause(std::string_view message) {
  message.remove_prefix(message.find("] ") + 2);
  return std::string(message.substr(0, message.find("; last read")));
}

}  // namespace ckpt
