#include "base/json_file.h"

#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace ckpt {

std::string read_text_file(const std::filesystem::path& path) {
  if (std::filesystem::is_directory(path)) throw InputError(path, " is a folder; name a file");
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError("cannot read ", path, ": ", std::generic_category().message(errno), "; check the path");
  return concat(file.rdbuf());
}

Json read_json_file(const std::filesystem::path& path) {
  try {
    return Json::parse(read_text_file(path), nullptr, true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string detail = error.what();
    throw InputError(path, " is not valid JSON:", detail.substr(detail.find(']') + 1), "; correct it there");
  }
}

}  // namespace ckpt
