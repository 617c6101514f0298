#include "tokenizer/normalizers.h"

#include "base/replace.h"
#include "tokenizer/bert_characters.h"
#include "tokenizer/char_map.h"
#include "tokenizer/unicode.h"

namespace ckpt::tokenizer::normalizers {
namespace {

std::string cleaned(std::string_view text, bool split_chinese) {
  std::string result;
  unicode::for_each_character(text, [&](int32_t code, std::string_view bytes) {
    if (bert::is_dropped(code)) return;
    const bool stands_alone = split_chinese && bert::is_chinese(code);
    if (stands_alone) result += ' ';
    result += unicode::is_space(code) ? " " : bytes;
    if (stands_alone) result += ' ';
  });
  return result;
}

std::string folded(std::string text, BertOptions options) {
  if (options.strip_accents) text = unicode::to_nfd(text);
  std::string result;
  unicode::for_each_character(text, [&](int32_t code, std::string_view bytes) {
    if (options.strip_accents && bert::is_accent(code)) return;
    if (!options.lower_case) {
      result += bytes;
    } else if (bytes.size() == 1) {
      result += static_cast<char>(code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code);
    } else {
      result += unicode::to_lower(code);
    }
  });
  return result;
}

}  // namespace

Normalizer bert(BertOptions options) {
  return [options](std::string_view text) { return folded(cleaned(text, options.split_chinese), options); };
}

Normalizer precompiled(std::string_view table) {
  return [map = CharMap(table)](std::string_view text) { return map.apply(text); };
}

Normalizer prepend(std::string prefix) {
  return [prefix = std::move(prefix)](std::string_view text) {
    return text.empty() ? std::string() : std::string(prefix).append(text);
  };
}

Normalizer replace(std::string from, std::string to) {
  return [from = std::move(from), to = std::move(to)](std::string_view text) { return replace_all(text, from, to); };
}

Normalizer replace(WordPattern from, std::string to) {
  return [from = std::move(from), to = std::move(to)](std::string_view text) {
    std::string result;
    from.split(text, [&](std::string_view part, bool is_match) { result += is_match ? std::string_view(to) : part; });
    return result;
  };
}

Normalizer strip(bool left, bool right) {
  return [left, right](std::string_view text) {
    if (left) text = unicode::without_leading_space(text);
    return std::string(right ? unicode::without_trailing_space(text) : text);
  };
}

}  // namespace ckpt::tokenizer::normalizers
