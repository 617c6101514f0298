#pragma once

#include <optional>
#include <string>
#include <string_view>

/// The cache's small records carry a checksum. It covers the record's name too, so that none passes for another.
namespace ckpt::data {

/// The checksum's digits, and then the text.
std::string with_checksum(std::string_view name, std::string_view text);

/// The text again. Nothing if it is damaged.
std::optional<std::string> checked_text(std::string_view name, std::string_view stored);

}  // namespace ckpt::data
