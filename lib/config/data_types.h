#pragma once

#include "config/value_types.h"

/// The value types of the `data` section.
namespace ckpt::config {

/// A path, or an object with a path and its weight in a mixture.
struct Source {
  static std::string describe() { return R"(a path or {"path", "weight", ...})"; }
  static Json schema();
  static DataSource read(const Json& value, const Place& place);
  static Json write(const DataSource& source);
};

struct NameOrTurnTexts {
  static std::string describe() { return R"("chatml", "llama3", "vicuna" or {"system", "user", "assistant"})"; }
  static Json schema();
  static Json parse_argument(const std::string& text, const Place& place);
  static ChatFormat read(const Json& value, const Place& place);
  static Json write(const ChatFormat& format);
};

}  // namespace ckpt::config
