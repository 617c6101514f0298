#pragma once

#include <span>
#include <string_view>

namespace ckpt::config {

/// The dotted name in `known` that `name` most likely meant: a misspelling, or the right key in the wrong section.
std::string_view nearest_name(std::string_view name, std::span<const std::string_view> known);

}  // namespace ckpt::config
