#include "tokenizer/languages.h"

#include "base/error.h"

namespace ckpt::tokenizer {
namespace {

constexpr const char* kSourceKey = "data.source_language";
constexpr const char* kTargetKey = "data.target_language";

/// The codes of the special tokens, but for those such as <s> and <mask>.
std::vector<std::string> codes_among(const std::vector<AddedToken>& tokens, std::string_view wrapper) {
  std::vector<std::string> codes;
  for (const AddedToken& token : tokens) {
    const std::string& text = token.content;
    if (!token.special || text.starts_with('<') || text.size() <= 2 * wrapper.size()) continue;
    if (!text.starts_with(wrapper) || !text.ends_with(wrapper)) continue;
    codes.push_back(text.substr(wrapper.size(), text.size() - 2 * wrapper.size()));
  }
  return codes;
}

void require_known(const char* key, const std::string& code, std::vector<std::string> known) {
  constexpr size_t kMostShown = 8;
  if (code.empty() || std::ranges::count(known, code) > 0) return;
  if (known.empty()) {
    throw InputError(key,
                     ": the tokenizer's files list no languages; copy the model's special_tokens_map.json beside them");
  }
  // People try "de" for "deu_Latn" or "de_DE", and the other way round.
  std::ranges::stable_partition(known, [&](const std::string& each) { return each.starts_with(code.substr(0, 2)); });
  std::string shown;
  for (size_t index = 0; index < std::min(kMostShown, known.size()); ++index) {
    shown += concat(index > 0 ? ", " : "", known[index]);
  }
  throw InputError(key, ": the tokenizer has no language ", SortedJson(code), "; name one of its ", known.size(),
                   " codes, such as ", shown);
}

}  // namespace

std::optional<LanguageMarks> settle_languages(const TokenizerClass& tokenizer_class, const SortedJson& settings,
                                              const std::vector<AddedToken>& tokens, const Languages& wanted) {
  const std::optional<TokenizerClass::LanguageCodes>& style = tokenizer_class.language_codes;
  if (!style) {
    if (wanted.source.empty() && wanted.target.empty()) return std::nullopt;
    throw InputError(wanted.source.empty() ? kTargetKey : kSourceKey, " is set, but a ", tokenizer_class.name,
                     " has no language codes; remove it. A model that is told its task in the text takes that in ",
                     "data.source_prefix");
  }
  Languages codes{value_or<std::string>(settings, "src_lang", ""), value_or<std::string>(settings, "tgt_lang", "")};
  // Published files name English as the source and no target, which says nothing of anyone's rows.
  if (codes.target.empty()) codes.source.clear();
  if (!wanted.source.empty()) codes.source = wanted.source;
  if (!wanted.target.empty()) codes.target = wanted.target;
  if (!codes.source.empty() && codes.source == codes.target && wanted.source.empty() != wanted.target.empty()) {
    throw InputError(wanted.source.empty() ? kSourceKey : kTargetKey, " is not set, and the model's own is ",
                     codes.source, " too, the same as the other side's; set both");
  }
  require_known(kSourceKey, codes.source, codes_among(tokens, style->wrapper));
  require_known(kTargetKey, codes.target, codes_among(tokens, style->wrapper));
  const auto token_of = [&](const std::string& code) {
    return code.empty() ? "" : concat(style->wrapper, code, style->wrapper);
  };
  return LanguageMarks{codes, {token_of(codes.source), token_of(codes.target)}, style->follow_text};
}

}  // namespace ckpt::tokenizer
