#pragma once

#include <filesystem>
#include <string>

/// Words for a command that a message offers, safe to paste into a shell.
namespace ckpt {

std::string shell_word(const std::string& text);

/// The path from the working directory, and never like an option.
std::string shell_path(const std::filesystem::path& path);

}  // namespace ckpt
