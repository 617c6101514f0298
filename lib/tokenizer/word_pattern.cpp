#include "tokenizer/word_pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.h"

namespace ckpt::tokenizer {
namespace {

/// Spells out `\s` and `\S`, because PCRE2's also take U+180E for a space, and those of Transformers do not.
std::string with_unicode_spaces(std::string_view expression) {
  const std::string spaces = R"(\t-\r\x{85}\p{Z})";
  std::string result;
  bool in_class = false;
  while (!expression.empty()) {
    const std::string_view item = expression.substr(0, expression.starts_with('\\') ? 2 : 1);
    expression.remove_prefix(item.size());
    in_class = item == "[" || (in_class && item != "]");
    if (item == "\\s") {
      result += in_class ? spaces : '[' + spaces + ']';
    } else if (item == "\\S" && !in_class) {
      result += "[^" + spaces + ']';
    } else {
      result += item;
    }
  }
  return result;
}

}  // namespace

WordPattern::WordPattern(std::string_view expression) {
  const std::string spelt_out = with_unicode_spaces(expression);
  int error = 0;
  size_t offset = 0;
  code_.reset(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(spelt_out.data()), spelt_out.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr),
      &pcre2_code_free);
  if (!code_) throw std::invalid_argument(concat("its pattern \"", expression, "\" is not a valid regular expression"));
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

bool WordPattern::may_match_nothing() const {
  uint32_t answer = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_MATCHEMPTY, &answer);
  return answer != 0;
}

void WordPattern::split(std::string_view text, const std::function<void(std::string_view, bool)>& visit) const {
  thread_local const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), &pcre2_match_data_free);
  const size_t* bounds = pcre2_get_ovector_pointer(match.get());
  size_t start = 0;
  while (start < text.size()) {
    // Left to itself, PCRE2 would check the rest of the text again for every word.
    const int result = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                                   PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result == PCRE2_ERROR_MATCHLIMIT) {
      throw InputError(
          "the tokenizer's pattern takes too many steps to find the end of one word, as it does in a run of ",
          "ten million spaces or letters; shorten that run, or remove the row");
    }
    if (result < 0) throw RunError("PCRE2 error ", result, " while splitting a text at byte ", start);
    // A visitor may run another pattern, which overwrites `bounds`.
    const size_t match_start = bounds[0];
    const size_t match_end = bounds[1];
    if (match_start > start) visit(text.substr(start, match_start - start), false);
    if (match_end > match_start) visit(text.substr(match_start, match_end - match_start), true);
    start = match_end;
  }
  if (start < text.size()) visit(text.substr(start), false);
}

}  // namespace ckpt::tokenizer
