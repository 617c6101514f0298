#pragma once

#include <cstdint>
#include <sstream>
#include <string>

namespace ckpt {

/// Streams its arguments into one string. Paths come out in double quotes.
template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// "512 B", "1.5 GiB".
std::string format_bytes(int64_t bytes);

/// "42s", "3m05s", "2h07m".
std::string format_duration(double seconds);

/// A number with that many digits after the point.
std::string format_fixed(double value, int decimals);

}  // namespace ckpt
