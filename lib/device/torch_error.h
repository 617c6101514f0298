#pragma once

#include <exception>
#include <string>

#include "base/error.h"

namespace ckpt {

/// The first line of an exception's message, without the stack trace that LibTorch appends to its own.
std::string plain_message(const std::exception& error);

/// Any exception as the user should see it.
Error as_error(const std::exception& error);

}  // namespace ckpt
