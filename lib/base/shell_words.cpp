#include "base/shell_words.h"

#include <algorithm>
#include <cctype>
#include <cstring>

#include "base/replace.h"
#include "base/text.h"

namespace ckpt {

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || std::strchr("_-./=", byte) != nullptr;
  };
  return std::ranges::all_of(text, is_plain) ? text : concat('\'', replace_all(text, "'", R"('\'')"), '\'');
}

std::string shell_path(const std::filesystem::path& path) {
  const std::string text = std::filesystem::proximate(path);
  return shell_word(text.starts_with('-') ? "./" + text : text);
}

}  // namespace ckpt
