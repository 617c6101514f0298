#include "data/cache/checked_text.h"

#include "base/durable_file.h"
#include "base/hash.h"
#include "base/text.h"

namespace ckpt::data {

std::string with_checksum(std::string_view name, std::string_view text) {
  return concat(hash_hex(bytes_of(concat(name, ' ', text))), ' ', text);
}

std::optional<std::string> checked_text(std::string_view name, std::string_view stored) {
  if (stored.size() <= kHashDigits) return std::nullopt;
  const std::string_view text = stored.substr(kHashDigits + 1);
  return with_checksum(name, text) == stored ? std::optional<std::string>(text) : std::nullopt;
}

}  // namespace ckpt::data
