#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace ckpt {

/// All the bytes of a file or a pipe. InputError, with the path and cause, if they cannot be read or are too many.
std::string read_whole_file(const std::filesystem::path& path, int64_t most_bytes);

}  // namespace ckpt
