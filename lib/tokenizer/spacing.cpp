#include "tokenizer/spacing.h"

namespace ckpt::tokenizer {

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t found = text.find(from); found != std::string_view::npos; found = text.find(from)) {
    result.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
  }
  return result.append(text);
}

std::string with_tidy_spaces(std::string text) {
  for (const std::string_view spaced : {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
    if (text.find(spaced) != std::string::npos) text = replace_all(text, spaced, replace_all(spaced, " ", ""));
  }
  return text;
}

}  // namespace ckpt::tokenizer
