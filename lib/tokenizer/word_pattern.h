#pragma once

#include <memory>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace ckpt::tokenizer {

/// A Unicode regular expression that cuts a text into words. Each match is a word, and so is what lies between two.
class WordPattern {
 public:
  /// Throws std::invalid_argument if the expression is not valid.
  explicit WordPattern(std::string_view expression);

  /// Views into `text`, which is valid UTF-8.
  std::vector<std::string_view> split(std::string_view text) const;

 private:
  std::unique_ptr<pcre2_real_code_8, void (*)(pcre2_real_code_8*)> code_;
};

}  // namespace ckpt::tokenizer
