#pragma once

#include <filesystem>
#include <string>

namespace ckpt::hub {

/// What huggingface_hub's environment variables say, so that both programs share one cache and one login.
struct Environment {
  std::filesystem::path cache;
  std::string endpoint;  ///< With no slash at the end.
  std::string token;     ///< Empty if there is none. Never put it in a message.
  bool offline = false;

  static Environment read();
};

}  // namespace ckpt::hub
