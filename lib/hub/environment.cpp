#include "hub/environment.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace ckpt::hub {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread changes the environment
  return value != nullptr && *value != '\0' ? value : fallback;
}

fs::path path_variable(const char* name, const fs::path& fallback) {
  const std::string value = variable(name, fallback);
  return fs::absolute(value.starts_with("~/") ? variable("HOME") + value.substr(1) : value);
}

bool flag_variable(const char* name) {
  std::string value = variable(name);
  std::ranges::transform(value, value.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

}  // namespace

Environment Environment::read() {
  const fs::path home = path_variable("HF_HOME", path_variable("XDG_CACHE_HOME", "~/.cache") / "huggingface");
  Environment environment{.cache = path_variable("HF_HUB_CACHE", home / "hub"),
                          .endpoint = variable("HF_ENDPOINT", "https://huggingface.co"),
                          .token = variable("HF_TOKEN"),
                          .offline = flag_variable("HF_HUB_OFFLINE")};
  while (environment.endpoint.ends_with('/')) environment.endpoint.pop_back();
  if (environment.token.empty()) std::ifstream(path_variable("HF_TOKEN_PATH", home / "token")) >> environment.token;
  std::erase_if(environment.token, [](unsigned char letter) { return std::isspace(letter) != 0; });
  return environment;
}

}  // namespace ckpt::hub
