#include "tokenizer/word_pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.h"

namespace ckpt::tokenizer {

WordPattern::WordPattern(std::string_view expression) : code_(nullptr, &pcre2_code_free) {
  int error = 0;
  size_t offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                            PCRE2_UTF | PCRE2_UCP | PCRE2_ANCHORED, &error, &offset, nullptr));
  if (!code_) throw RunError("PCRE2 error ", error, " at offset ", offset, " of the pattern ", expression);
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

std::vector<std::string_view> WordPattern::split(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  &pcre2_match_data_free);
  std::vector<std::string_view> words;
  for (size_t start = 0; start < text.size(); start += words.back().size()) {
    // Left to itself, PCRE2 would check the rest of the text again for every word.
    const int result = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                                   PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (result < 0) throw RunError("PCRE2 error ", result, " while splitting a text at byte ", start);
    words.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
  }
  return words;
}

}  // namespace ckpt::tokenizer
