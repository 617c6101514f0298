#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "weights/strict_json.h"

namespace ckpt {

/// Takes little-endian fields from the front of a buffer. Throws strict_json::Malformed if the buffer ends first.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) throw strict_json::Malformed("it is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <typename Number>
  Number number() {
    Number value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

 private:
  std::string_view rest_;
};

}  // namespace ckpt
