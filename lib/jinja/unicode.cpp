#include "jinja/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/utf8.h"
#include "jinja/fault.h"
#include "jinja/render_state.h"

namespace ckpt::jinja {
namespace {

struct CodeRange {
  char32_t first;
  char32_t last;
};

// Unicode's Other_Lowercase and Other_Uppercase: characters that have a case outside the categories Ll and Lu.
constexpr CodeRange kOtherLowercase[] = {
    {0xAA, 0xAA},     {0xBA, 0xBA},     {0x2B0, 0x2B8},     {0x2C0, 0x2C1},     {0x2E0, 0x2E4},     {0x345, 0x345},
    {0x37A, 0x37A},   {0x1D2C, 0x1D6A}, {0x1D78, 0x1D78},   {0x1D9B, 0x1DBF},   {0x2071, 0x2071},   {0x207F, 0x207F},
    {0x2090, 0x209C}, {0x2170, 0x217F}, {0x24D0, 0x24E9},   {0x2C7C, 0x2C7D},   {0xA69C, 0xA69D},   {0xA770, 0xA770},
    {0xA7F8, 0xA7F9}, {0xAB5C, 0xAB5F}, {0x10780, 0x10780}, {0x10783, 0x10785}, {0x10787, 0x107B0}, {0x107B2, 0x107BA}};
constexpr CodeRange kOtherUppercase[] = {
    {0x2160, 0x216F}, {0x24B6, 0x24CF}, {0x1F130, 0x1F149}, {0x1F150, 0x1F169}, {0x1F170, 0x1F189}};
// Apostrophes, stops and colons that may stand inside a word.
constexpr std::u32string_view kWordPunctuation =
    U"'.:\u00B7\u0387\u055F\u05F4\u2018\u2019\u2024\u2027\uFE13\uFE52\uFE55\uFF07\uFF0E\uFF1A";

constexpr char32_t kSharpS = 0xDF;
constexpr char32_t kDottedCapitalI = 0x130;
constexpr char32_t kCapitalSigma = 0x3A3;
constexpr char32_t kFinalSigma = 0x3C2;
constexpr char32_t kIota = 0x3B9;
constexpr char32_t kIotaSubscript = 0x345;
constexpr size_t kStepsPerLookup = 3;

utf8proc_category_t category(char32_t code) {
  return utf8proc_category(static_cast<int32_t>(code));
}

bool is_within(std::span<const CodeRange> ranges, char32_t code) {
  return code >= ranges.front().first &&
         std::ranges::any_of(ranges, [&](CodeRange range) { return code >= range.first && code <= range.last; });
}

bool is_lowercase(char32_t code) {
  return category(code) == UTF8PROC_CATEGORY_LL || is_within(kOtherLowercase, code);
}

bool is_uppercase(char32_t code) {
  return category(code) == UTF8PROC_CATEGORY_LU || is_within(kOtherUppercase, code);
}

bool is_cased(char32_t code) {
  return is_lowercase(code) || is_uppercase(code) || category(code) == UTF8PROC_CATEGORY_LT;
}

bool is_case_ignorable(char32_t code) {
  const utf8proc_category_t kind = category(code);
  return kind == UTF8PROC_CATEGORY_MN || kind == UTF8PROC_CATEGORY_ME || kind == UTF8PROC_CATEGORY_CF ||
         kind == UTF8PROC_CATEGORY_LM || kind == UTF8PROC_CATEGORY_SK ||
         kWordPunctuation.find(code) != std::u32string_view::npos;
}

/// Whether the letter at `offset` is the last of a word of two letters or more.
bool ends_word(std::string_view text, size_t offset) {
  const auto is_ignorable_at = [&](size_t at) {
    charge(kStepsPerLookup);
    return is_case_ignorable(code_at(text, at));
  };
  size_t before = offset;
  do {
    if (before == 0) return false;
    before = previous_offset(text, before);
  } while (is_ignorable_at(before));
  size_t after = next_offset(text, offset);
  while (after < text.size() && is_ignorable_at(after)) after = next_offset(text, after);
  return is_cased(code_at(text, before)) && (after == text.size() || !is_cased(code_at(text, after)));
}

std::string lowered(std::string_view text, size_t offset) {
  const char32_t code = code_at(text, offset);
  if (code == kDottedCapitalI) return "i\u0307";
  if (code == kCapitalSigma && ends_word(text, offset)) return encode(kFinalSigma);
  return encode(utf8proc_tolower(static_cast<int32_t>(code)));
}

/// utf8proc maps one character to one. The letters whose capital is several characters, such as the ligatures, are
/// those whose case folding is several, and the capital follows from that.
std::string raised(char32_t code, bool title) {
  const auto point = static_cast<int32_t>(code);
  const int32_t simple = title ? utf8proc_totitle(point) : utf8proc_toupper(point);
  if (category(code) == UTF8PROC_CATEGORY_LU) return encode(simple);
  if (title && code != kSharpS && (simple != point || category(code) == UTF8PROC_CATEGORY_LT)) return encode(simple);
  std::array<int32_t, 4> folded{};
  const auto count = utf8proc_decompose_char(point, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
  if (count < 2) return encode(simple);
  std::string result;
  bool capital = true;
  for (const int32_t part : std::span(folded).first(count)) {
    if (capital) {
      result += encode(utf8proc_toupper(part));
      capital = !title || !is_cased(part);
    } else {
      result += encode(static_cast<char32_t>(part) == kIota ? kIotaSubscript : part);
    }
  }
  return result;
}

/// Whether the text has cased characters, and all of them pass the test.
bool has_only_case(std::string_view text, bool (*has_case)(char32_t)) {
  bool found = false;
  for (size_t at = 0; at < text.size(); at = next_offset(text, at)) {
    charge(kStepsPerLookup);
    const char32_t code = code_at(text, at);
    if (!is_cased(code)) continue;
    if (!has_case(code)) return false;
    found = true;
  }
  return found;
}

}  // namespace

size_t next_offset(std::string_view text, size_t offset) {
  const size_t end = std::min(text.size(), offset + 4);
  do {
    ++offset;
  } while (offset < end && continues_character(text[offset]));
  return offset;
}

size_t previous_offset(std::string_view text, size_t offset) {
  const size_t begin = offset - std::min<size_t>(offset, 4);
  do {
    --offset;
  } while (offset > begin && continues_character(text[offset]));
  return offset;
}

char32_t code_at(std::string_view text, size_t offset) {
  const auto* const bytes = reinterpret_cast<const uint8_t*>(text.data() + offset);
  if (*bytes < 0x80) return *bytes;
  int32_t code = 0;
  return utf8proc_iterate(bytes, static_cast<utf8proc_ssize_t>(text.size() - offset), &code) > 0 ? code : 0xFFFD;
}

std::string encode(char32_t code) {
  std::array<uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<int32_t>(code), bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

bool is_valid_utf8(std::string_view text) {
  while (!text.empty()) {
    int32_t code = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
    if (size <= 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

size_t count_characters(std::string_view text) {
  charge(text.size() / 16);
  return text.size() - std::ranges::count_if(text, continues_character);
}

size_t offset_of(std::string_view text, size_t index) {
  size_t offset = 0;
  for (; index > 0 && offset < text.size(); --index) offset = next_offset(text, offset);
  charge_scan(offset);
  return offset;
}

bool is_space(char32_t code) {
  if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
  return is_line_break(code) || category(code) == UTF8PROC_CATEGORY_ZS;
}

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

bool is_letter(char32_t code) {
  return category(code) >= UTF8PROC_CATEGORY_LU && category(code) <= UTF8PROC_CATEGORY_LO;
}

bool is_decimal(char32_t code) {
  return category(code) == UTF8PROC_CATEGORY_ND;
}

bool is_digit(char32_t code) {
  if (category(code) == UTF8PROC_CATEGORY_NO) fail_unsupported("isdigit of '", encode(code), "'");
  return is_decimal(code);
}

bool is_alphanumeric(char32_t code) {
  return is_letter(code) || (category(code) >= UTF8PROC_CATEGORY_ND && category(code) <= UTF8PROC_CATEGORY_NO);
}

bool is_printable(char32_t code) {
  // The separators and the controls come last among the categories, and the unassigned first.
  return code == ' ' || (category(code) != UTF8PROC_CATEGORY_CN && category(code) < UTF8PROC_CATEGORY_ZS);
}

std::string change_case(std::string_view text, Casing casing) {
  charge(text.size() / 3);
  std::string result;
  bool capital = casing != Casing::kLower;
  for (size_t at = 0; at < text.size(); at = next_offset(text, at)) {
    const char32_t code = code_at(text, at);
    const bool is_ascii_letter = (code | 0x20) >= 'a' && (code | 0x20) <= 'z';
    if (code < 0x80) {
      result += static_cast<char>(!is_ascii_letter ? code : capital ? code & ~0x20 : code | 0x20);
    } else {
      charge(kStepsPerLookup);
      append(result, capital ? raised(code, casing != Casing::kUpper) : lowered(text, at));
    }
    if (casing == Casing::kTitle) capital = code < 0x80 ? !is_ascii_letter : !is_cased(code);
    if (casing == Casing::kCapitalized) capital = false;
  }
  return result;
}

bool is_lower(std::string_view text) {
  return has_only_case(text, is_lowercase);
}

bool is_upper(std::string_view text) {
  return has_only_case(text, is_uppercase);
}

}  // namespace ckpt::jinja
