#include "tokenizer/bert_characters.h"

#include <algorithm>
#include <cctype>
#include <span>

#include "tokenizer/unicode.h"

namespace ckpt::tokenizer::bert {
namespace {

struct Range {
  int32_t first, last;
};

/// The tokenizers library has older Unicode tables than utf8proc, and knows no mark, punctuation or format character
/// in these ranges.
constexpr Range kTooRecent[] = {
    {0x061D, 0x061D},   {0x07FD, 0x07FD},   {0x0890, 0x08E2},   {0x09FD, 0x09FE},   {0x0A76, 0x0A76},
    {0x0AFA, 0x0AFF},   {0x0B55, 0x0B55},   {0x0C04, 0x0C3C},   {0x0C77, 0x0C77},   {0x0C84, 0x0C84},
    {0x0D00, 0x0D00},   {0x0D3B, 0x0D3C},   {0x0D81, 0x0D81},   {0x0EBA, 0x0EBA},   {0x0ECE, 0x0ECE},
    {0x180F, 0x1886},   {0x1ABF, 0x1ACE},   {0x1B7D, 0x1B7E},   {0x1DF6, 0x1DFB},   {0x2E43, 0x2E5D},
    {0xA82C, 0xA82C},   {0xA8C5, 0xA8C5},   {0xA8FF, 0xA8FF},   {0xA9BD, 0xA9BD},   {0x10D24, 0x10F89},
    {0x11070, 0x11074}, {0x110C2, 0x110CD}, {0x111CF, 0x111CF}, {0x1123E, 0x11241}, {0x1133B, 0x1133B},
    {0x11438, 0x1145E}, {0x11660, 0x1166C}, {0x116B9, 0x116B9}, {0x1182F, 0x11FFF}, {0x12FF1, 0x13455},
    {0x16E97, 0x16F4F}, {0x16FE2, 0x16FE4}, {0x1CF00, 0x1CF46}, {0x1E000, 0x1E4EF}, {0x1E944, 0x1E95F}};

constexpr Range kChinese[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
                              {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};

bool contains(std::span<const Range> sorted, int32_t code) {
  const auto range = std::ranges::lower_bound(sorted, code, {}, &Range::last);
  return range != sorted.end() && range->first <= code;
}

/// The general category in those older tables, as far as it matters here.
std::string_view older_category(int32_t code) {
  if (code == 0x166D || code == 0x111C9) return "Po";
  if (code == 0x1734) return "Mn";
  return contains(kTooRecent, code) ? "Cn" : unicode::category(code);
}

}  // namespace

bool is_dropped(int32_t code) {
  if (code < 0x7F) return code < ' ' && code != '\t' && code != '\n' && code != '\r';
  const std::string_view kind = older_category(code);
  return kind == "Cc" || kind == "Cf" || kind == "Co" || code == 0xFFFD;
}

bool is_accent(int32_t code) {
  return code >= 0x80 && older_category(code) == "Mn";
}

bool is_punctuation(int32_t code) {
  return code < 0x80 ? std::ispunct(code) != 0 : older_category(code).starts_with('P');
}

bool is_chinese(int32_t code) {
  return code >= kChinese[0].first && contains(kChinese, code);
}

}  // namespace ckpt::tokenizer::bert
