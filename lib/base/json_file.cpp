#include "base/json_file.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/limits.h"
#include "base/whole_file.h"

namespace ckpt {

std::string read_text_file(const std::filesystem::path& path) {
  return read_whole_file(path, limits::kMostConfigBytes);
}

Json parse_json(const std::string& text, const std::string& origin) {
  // Copying and printing a value recurse, so one that is too deep would overflow the stack.
  const auto check_depth = [&](int depth, Json::parse_event_t /*event*/, const Json& /*parsed*/) {
    if (depth <= limits::kDeepestModelJson) return true;
    throw InputError(origin, " nests over ", limits::kDeepestModelJson, " levels deep; check its brackets");
  };
  try {
    return Json::parse(text, check_depth, true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string detail = error.what();
    throw InputError(origin, " is not valid JSON:", detail.substr(detail.find(']') + 1), "; correct it there");
  }
}

Json read_json_file(const std::filesystem::path& path) {
  return parse_json(read_text_file(path), concat(path));
}

}  // namespace ckpt
