#pragma once

#include <functional>
#include <memory>
#include <string_view>

struct pcre2_real_code_8;

namespace ckpt::tokenizer {

/// A Unicode regular expression that cuts a text into parts. Copies share the compiled expression.
class WordPattern {
 public:
  /// Throws std::invalid_argument if the expression is not valid.
  explicit WordPattern(std::string_view expression);

  /// Visits each match that is not empty, and what lies between two, in order. `text` is valid UTF-8.
  void split(std::string_view text, const std::function<void(std::string_view part, bool is_match)>& visit) const;

  /// Whether the expression may have an empty match, which `split` passes over.
  bool may_match_nothing() const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace ckpt::tokenizer
