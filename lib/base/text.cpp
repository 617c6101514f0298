#include "base/text.h"

#include <array>
#include <cmath>
#include <iomanip>

namespace ckpt {

std::string format_bytes(int64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return concat(format_fixed(amount, unit == 0 ? 0 : 1), ' ', kUnits[unit]);
}

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return concat(whole, 's');
  if (whole < 3600) return concat(whole / 60, 'm', std::setfill('0'), std::setw(2), whole % 60, 's');
  return concat(whole / 3600, 'h', std::setfill('0'), std::setw(2), whole / 60 % 60, 'm');
}

std::string format_fixed(double value, int decimals) {
  return concat(std::fixed, std::setprecision(decimals), value);
}

}  // namespace ckpt
