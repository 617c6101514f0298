#pragma once

#include <string>

namespace ckpt {

/// Random hexadecimal digits that no other process comes up with, on this machine or another.
std::string unique_name();

}  // namespace ckpt
