#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ckpt::data {

/// The files that paths and globs name: patterns in the order given, and each one's matches in byte order.
/// InputError, naming `config_key`, if there is no pattern or one matches no file.
std::vector<std::filesystem::path> expand_patterns(const std::vector<std::filesystem::path>& patterns,
                                                   const std::string& config_key);

}  // namespace ckpt::data
