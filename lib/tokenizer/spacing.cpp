#include "tokenizer/spacing.h"

#include "base/replace.h"

namespace ckpt::tokenizer {

std::string with_tidy_spaces(std::string text) {
  for (const std::string_view spaced : {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
    if (text.find(spaced) != std::string::npos) text = replace_all(text, spaced, replace_all(spaced, " ", ""));
  }
  return text;
}

}  // namespace ckpt::tokenizer
