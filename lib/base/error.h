#pragma once

#include <cstdint>
#include <stdexcept>

#include "base/text.h"

namespace ckpt {

enum class ExitCode : uint8_t { kDone = 0, kFailed = 1, kBadInput = 2, kOutOfMemory = 3, kInterrupted = 75 };

/// A failure that the user sees as one message, which names the place and the remedy.
class Error : public std::runtime_error {
 public:
  Error(ExitCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ExitCode code() const { return code_; }

 private:
  ExitCode code_;
};

/// Bad arguments, config, model files, data or checkpoint. Thrown before anything is changed.
class InputError : public Error {
 public:
  template <typename... Parts>
  explicit InputError(const Parts&... parts) : Error(ExitCode::kBadInput, concat(parts...)) {}
};

/// The run does not fit; the message says what would.
class MemoryError : public Error {
 public:
  template <typename... Parts>
  explicit MemoryError(const Parts&... parts) : Error(ExitCode::kOutOfMemory, concat(parts...)) {}
};

/// The input was fine but the run could not go on: I/O, the network, a non-finite loss.
class RunError : public Error {
 public:
  template <typename... Parts>
  explicit RunError(const Parts&... parts) : Error(ExitCode::kFailed, concat(parts...)) {}
};

}  // namespace ckpt
