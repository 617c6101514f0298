#include "data/rows/text_checks.h"

#include <algorithm>
#include <set>

#include "data/chat/markers.h"
#include "data/readers/json_value.h"
#include "tokenizer/unicode.h"

namespace ckpt::data {
namespace {

std::string spelling(std::optional<int32_t> id, const Tokenizer& tokenizer) {
  return id ? tokenizer.decode(std::span(&*id, 1)) : "";
}

/// Whether the tokenizer puts a space before a text, as SentencePiece's do.
bool separates_texts(const Tokenizer& tokenizer) {
  std::vector<int32_t> ids = tokenizer.encode("a");
  std::ranges::copy(tokenizer.encode("a"), std::back_inserter(ids));
  return tokenizer.decode(ids).find("aa") == std::string::npos;
}

/// Prose that runs straight into its answer, as in "...in May?Natalia". A source that ends in a sign such as = or >
/// was written to be followed at once, and one with no space may be in a script that has none.
bool runs_together(std::string_view source, std::string_view target) {
  if (source.empty() || target.empty()) return false;
  const auto has = [&](std::string_view part) { return source.find(part) != std::string_view::npos; };
  if (!has(" ") && !has("\n\n") && !source.ends_with('?')) return false;
  const int32_t last = unicode::last_character(source).code;
  const bool ends_in_prose =
      unicode::is_word_character(last) || std::u32string_view(U".?!,;:)]\"'”’").find(last) != std::u32string_view::npos;
  return ends_in_prose && !unicode::is_space(unicode::first_character(target).code);
}

}  // namespace

TextChecks::TextChecks(const DataSettings& settings, const ModelInputs& model, const Tokenizer& tokenizer)
    : source_prefix_(trimmed(settings.source_prefix)),
      start_token_(spelling(tokenizer.start_id(), tokenizer)),
      end_token_(spelling(tokenizer.end_id(), tokenizer)),
      is_decoder_only_(!model.encoder_decoder),
      joins_pairs_(is_decoder_only_ && !separates_texts(tokenizer)),
      loses_line_breaks_(tokenizer.decode(tokenizer.encode("a\nb")).find('\n') == std::string::npos) {}

void TextChecks::check(const PairRow& row, Remarks& remarks) const {
  check_start(row.source, remarks);
  if (!row.is_one_text || !is_decoder_only_) check_end(row.target, remarks);
  if (!source_prefix_.empty() && row.source.starts_with(source_prefix_)) {
    remarks.push_back({"start with the text of data.source_prefix already, and so get it twice", "remove one of them"});
  }
  if (!row.was_split && (row.is_one_text ? is_decoder_only_ : joins_pairs_) && runs_together(row.source, row.target)) {
    remarks.push_back({"have nothing between the end of the source and the start of the target, which run together",
                       "set data.pairs_as_chat for a chat model, or put a space or a line break between them, in the "
                       "rows or with data.source_template or data.target_template"});
  }
  if (loses_line_breaks_ && trimmed(row.target).find('\n') != std::string_view::npos) {
    remarks.push_back({"have line breaks in their target, which this tokenizer turns into spaces",
                       "if they matter, replace them with a marker such as <nl>, and list that in model.add_tokens"});
  }
}

void TextChecks::check(const TextRow& row, Remarks& remarks) const {
  check_start(row.text, remarks);
  check_end(row.text, remarks);
}

void TextChecks::check_start(std::string_view text, Remarks& remarks) const {
  if (start_token_.empty() || !trimmed(text).starts_with(start_token_)) return;
  remarks.push_back({"start with " + in_quotes(start_token_) + " already, and so get that token twice", "remove it"});
}

void TextChecks::check_end(std::string_view text, Remarks& remarks) const {
  if (end_token_.empty() || !trimmed(text).ends_with(end_token_)) return;
  remarks.push_back({"end with " + in_quotes(end_token_) + " already, and so get that token twice", "remove it"});
}

std::string text_of(const Row& row) {
  if (const auto* pair = std::get_if<PairRow>(&row)) return pair->source + ' ' + pair->target;
  if (const auto* plain = std::get_if<TextRow>(&row)) return plain->text;
  std::string text;
  if (const auto* conversation = std::get_if<Conversation>(&row)) {
    for (const Turn& turn : conversation->turns) text += turn.content + ' ';
  }
  return text;
}

std::vector<std::string> unknown_characters(std::string_view text, const Tokenizer& tokenizer, size_t most) {
  std::vector<std::string> unknown;
  std::set<int32_t> seen;
  while (!text.empty() && unknown.size() < most) {
    const auto [code, size] = unicode::first_character(text);
    const std::string_view character = text.substr(0, size);
    text.remove_prefix(size);
    if (!seen.insert(code).second) continue;
    if (std::ranges::count(tokenizer.encode(character), tokenizer.unknown_id()) > 0) unknown.emplace_back(character);
  }
  return unknown;
}

}  // namespace ckpt::data
