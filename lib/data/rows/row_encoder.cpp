#include "data/rows/row_encoder.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "data/rows/truncation.h"

namespace ckpt::data {
namespace {

constexpr int64_t kDefaultMaxLength = 1024;

LengthLimit checked_limit(std::string_view config_key, int64_t tokens, const ModelInputs& model) {
  if (model.position_limit && tokens > *model.position_limit) {
    throw InputError(config_key, " is ", tokens, ", but the model has only ", *model.position_limit,
                     " positions; set it to that or less");
  }
  return {config_key, tokens};
}

/// Whether anything had to go.
bool cut(std::vector<int32_t>& ids, const LengthLimit& limit) {
  if (std::ssize(ids) <= limit.tokens) return false;
  ids.resize(static_cast<size_t>(limit.tokens));
  return true;
}

void set_reference(const PairRow& row, EncodedRow& encoded) {
  if (!encoded.reference) encoded.reference = row.target;
  encoded.prompt_hash = hash_number(std::as_bytes(std::span(row.source)));
}

/// An unknown tag would be read as an unknown word, and with none the model would guess which language to write.
void require_language_tag(std::string_view source, const std::vector<std::string>& tags) {
  constexpr size_t kMostShown = 8;
  if (std::ranges::any_of(tags, [&](const std::string& tag) { return source.starts_with(tag); })) return;
  const bool has_other_tag = source.starts_with(">>") && source.find("<<") < source.find(' ');
  if (!has_other_tag && tags.size() <= 1) return;
  if (tags.empty()) throw InputError("the source starts with a language's tag, and this model has none; remove it");
  std::string shown;
  for (const std::string& tag : std::span(tags).first(std::min(kMostShown, tags.size()))) shown += ' ' + tag;
  throw InputError("the source must start with the tag of the language to write; put one of the model's ", tags.size(),
                   " in data.source_prefix, such as", shown);
}

[[noreturn]] void refuse_without_source(std::string_view form) {
  throw InputError("the row is ", form, ", but an encoder-decoder model needs a source and a target; ",
                   "name them with data.source_field and data.target_field. A table's file must end in .csv or .tsv");
}

}  // namespace

LengthLimits::LengthLimits(const DataSettings& settings, const ModelInputs& model) {
  if (model.encoder_decoder) {
    input = checked_limit("data.max_source_length", settings.max_source_length, model);
    target = checked_limit("data.max_target_length", settings.max_target_length, model);
  } else {
    const int64_t fallback = std::min(kDefaultMaxLength, model.position_limit.value_or(kDefaultMaxLength));
    input = checked_limit("data.max_length", settings.max_length.value_or(fallback), model);
  }
}

RowEncoder::RowEncoder(const DataSettings& settings, const ModelInputs& model, const Tokenizer* tokenizer)
    : settings_(settings), model_(model), tokenizer_(tokenizer), limits_(settings, model) {
  if (tokenizer == nullptr) return;
  checks_.emplace(settings, model, *tokenizer);
  language_tags_ = tokenizer->language_tags();
  if (!model.encoder_decoder) conversations_.emplace(settings, *tokenizer);
}

std::vector<EncodedRow> RowEncoder::encode(const Row& row, Remarks& remarks) const {
  std::vector<EncodedRow> rows;
  if (const auto* text = std::get_if<TextRow>(&row)) {
    rows = encode_windows(*text);
    if (checks_) checks_->check(*text, remarks);
  } else if (const auto* pair = std::get_if<PairRow>(&row)) {
    rows.push_back(encode_pair(*pair));
    checks_->check(*pair, remarks);
  } else if (const auto* ids = std::get_if<TokenRow>(&row)) {
    rows.push_back(encode_ids(*ids));
  } else {
    rows.push_back(conversations().encode(std::get<Conversation>(row), limits_.input.tokens, remarks));
    require_in_vocabulary(rows.back().input_ids);
  }
  if (settings_.long_rows == LongRows::kError) refuse_if_long(rows.back());
  return rows;
}

EncodedRow RowEncoder::encode_uncut(const Row& row, Remarks& remarks) const {
  EncodedRow encoded;
  if (const auto* pair = std::get_if<PairRow>(&row)) {
    encoded = join_pair(*pair);
    set_reference(*pair, encoded);
    if (checks_) checks_->check(*pair, remarks);
  } else {
    encoded = conversations().encode_completion(std::get<Conversation>(row), remarks);
    require_in_vocabulary(encoded.input_ids);
  }
  encoded.whole_input = std::ssize(encoded.input_ids);
  return encoded;
}

void RowEncoder::fit_together(std::span<EncodedRow> rows, const Row& row) const {
  if (const auto* pair = std::get_if<PairRow>(&row)) {
    fit_decoder_only(rows, limits_.input.tokens, pair->is_composed ? Prompt::kComposedSource : Prompt::kSource);
  } else {
    conversations().fit_completions(rows, limits_.input.tokens, std::get<Conversation>(row));
  }
  if (settings_.long_rows == LongRows::kError) {
    refuse_if_long(*std::ranges::max_element(rows, {}, &EncodedRow::whole_input));
  }
}

void RowEncoder::refuse_if_long(const EncodedRow& row) const {
  if (!row.lost.any()) return;
  const bool is_target = model_.encoder_decoder && !row.lost.prompt_part;
  const LengthLimit& limit = is_target ? limits_.target : limits_.input;
  throw InputError(!model_.encoder_decoder ? "the row"
                   : is_target             ? "the target"
                                           : "the source",
                   " has ", is_target ? row.whole_target : row.whole_input, " tokens, and ", limit.config_key, " is ",
                   limit.tokens, R"(; raise that, or set data.long_rows to "cut" or "drop")");
}

EncodedRow RowEncoder::encode_prompt(const Row& row) const {
  const int64_t room = limits_.input.tokens - 1;
  if (const auto* conversation = std::get_if<Conversation>(&row)) {
    EncodedRow prompt = conversations().encode_prompt(*conversation, room);
    require_in_vocabulary(prompt.input_ids);
    return prompt;
  }
  EncodedRow prompt;
  Prompt kind = Prompt::kIds;
  if (const auto* pair = std::get_if<PairRow>(&row)) {
    if (model_.encoder_decoder) return encode_source(pair->source);
    prompt.input_ids = source_ids(*pair);
    kind = pair->is_composed ? Prompt::kComposedSource : Prompt::kSource;
  } else if (const auto* text = std::get_if<TextRow>(&row)) {
    if (model_.encoder_decoder) refuse_without_source("plain text");
    prompt.input_ids = tokenize(text->text, Framing::kStart);
  } else {
    prompt.input_ids = checked_ids(std::get<TokenRow>(row).input_ids, /*are_labels=*/false);
  }
  if (model_.encoder_decoder) {
    prompt.lost.prompt_part = cut(prompt.input_ids, limits_.input);
    return prompt;
  }
  prompt.labels.assign(prompt.input_ids.size(), kIgnoredLabel);
  return fit_decoder_only(std::move(prompt), room, kind);
}

/// For an encoder-decoder model.
EncodedRow RowEncoder::encode_source(const std::string& source) const {
  EncodedRow encoded{tokenize_side(settings_.source_prefix + source, /*is_target=*/false), {}};
  encoded.whole_input = std::ssize(encoded.input_ids);
  encoded.lost.prompt_part =
      closes_sources() ? cut_side(encoded.input_ids, limits_.input) : cut(encoded.input_ids, limits_.input);
  return encoded;
}

/// For a decoder-only model. In a joined pair, a last space belongs to the answer's first token if it merges with a
/// word.
std::vector<int32_t> RowEncoder::source_ids(const PairRow& row) const {
  if (!row.is_one_text || !row.source.ends_with(' ')) {
    return tokenize(settings_.source_prefix + row.source, Framing::kStart);
  }
  EncodedRow joined = join_pair({.source = row.source, .target = "A", .is_one_text = true});
  joined.input_ids.resize(prompt_length(joined));
  return std::move(joined.input_ids);
}

EncodedRow RowEncoder::encode_pair(const PairRow& row) const {
  if (row.source.empty() && row.target.empty()) throw InputError("source and target are both empty; remove the line");
  EncodedRow encoded;
  if (model_.encoder_decoder) {
    encoded = encode_source(row.source);
    encoded.labels = tokenize_side(row.target, /*is_target=*/true);
    encoded.whole_target = std::ssize(encoded.labels);
    encoded.lost.answer_end = cut_side(encoded.labels, limits_.target);
  } else {
    encoded = fit_decoder_only(join_pair(row), limits_.input.tokens,
                               row.is_composed ? Prompt::kComposedSource : Prompt::kSource);
  }
  set_reference(row, encoded);
  return encoded;
}

EncodedRow RowEncoder::join_pair(const PairRow& row) const {
  const std::string source = settings_.source_prefix + row.source;
  std::vector<int32_t> ids = tokenize(source, Framing::kStart);
  int64_t prompt = std::ssize(ids);
  std::optional<std::string> reference;
  if (row.is_one_text) {
    // As in TRL: a token that spans the seam is learnt, and a completion that has its end token gets no second.
    std::vector<int32_t> whole = tokenize(source + row.target, Framing::kBoth);
    std::string_view completion = row.target;
    const std::string end_token = tokenizer_->decode(std::span(whole).last(1));
    if (completion.ends_with(end_token) && whole.size() > 1 && whole.end()[-2] == whole.back()) {
      whole.pop_back();
      completion.remove_suffix(end_token.size());
    }
    prompt = std::ranges::mismatch(ids, whole).in1 - ids.begin();
    // The model is asked for all from that token on.
    reference = tokenizer_->decode(std::span(ids).subspan(prompt)).append(completion);
    ids = std::move(whole);
  } else {
    std::ranges::copy(tokenize(row.target, Framing::kEnd), std::back_inserter(ids));
  }
  std::vector<int32_t> labels = ids;
  std::fill_n(labels.begin(), prompt, kIgnoredLabel);
  return {.input_ids = std::move(ids), .labels = std::move(labels), .reference = std::move(reference)};
}

/// Nothing predicts a window's first token, so it repeats the last of the window before, and each is learnt once.
std::vector<EncodedRow> RowEncoder::encode_windows(const TextRow& row) const {
  if (model_.encoder_decoder) refuse_without_source("plain text");
  const std::vector<int32_t> ids = row.text.empty() ? std::vector<int32_t>() : tokenize(row.text, Framing::kBoth);
  const int64_t stride = std::max<int64_t>(1, limits_.input.tokens - 1);
  std::vector<EncodedRow> windows;
  for (int64_t start = 0; start == 0 || start + 1 < std::ssize(ids); start += stride) {
    std::vector<int32_t> window(ids.begin() + start,
                                ids.begin() + std::min(start + limits_.input.tokens, std::ssize(ids)));
    windows.push_back({window, std::move(window)});
  }
  return windows;
}

EncodedRow RowEncoder::encode_ids(const TokenRow& row) const {
  if (row.input_ids.empty()) throw InputError("input_ids is empty; remove the line");
  if (model_.encoder_decoder && (!row.labels || row.labels->empty())) {
    throw InputError("the row has no labels, which an encoder-decoder model needs; add the target's ids as \"labels\"");
  }
  EncodedRow encoded{checked_ids(row.input_ids, /*are_labels=*/false), {}};
  encoded.labels = row.labels ? checked_ids(*row.labels, /*are_labels=*/true) : encoded.input_ids;
  if (model_.encoder_decoder) {
    encoded.whole_input = std::ssize(encoded.input_ids);
    encoded.whole_target = std::ssize(encoded.labels);
    encoded.lost.prompt_part = cut(encoded.input_ids, limits_.input);
    encoded.lost.answer_end = cut(encoded.labels, limits_.target);
    return encoded;
  }
  if (encoded.labels.size() != encoded.input_ids.size()) {
    throw InputError("the row has ", encoded.input_ids.size(), " input_ids but ", encoded.labels.size(),
                     " labels; a decoder-only model needs one label for each id, unshifted, with -100 for no loss");
  }
  return fit_decoder_only(std::move(encoded), limits_.input.tokens, Prompt::kIds);
}

const Tokenizer& RowEncoder::tokenizer() const {
  if (tokenizer_ != nullptr) return *tokenizer_;
  throw InputError("the row holds text, but the model has no tokenizer; set model.tokenizer, or give input_ids");
}

const ConversationEncoder& RowEncoder::conversations() const {
  if (model_.encoder_decoder) refuse_without_source("a conversation");
  tokenizer();
  return *conversations_;
}

std::vector<int32_t> RowEncoder::tokenize(std::string_view text, Framing framing) const {
  return framed(tokenizer().encode(text), framing);
}

std::vector<int32_t> RowEncoder::tokenize_side(std::string_view text, bool is_target) const {
  if (language_tags_ && !is_target) require_language_tag(text, *language_tags_);
  std::vector<int32_t> ids = is_target ? tokenizer().encode_target(text) : tokenizer().encode(text);
  Framing framing = is_target && model_.has_decoder_tokenizer ? Framing::kEnd : Framing::kBoth;
  // An encoder needs a token, so an empty source gets the end token all the same.
  if (!is_target && !closes_sources() && !ids.empty()) framing = Framing::kStart;
  ids = framed(std::move(ids), framing);
  const std::optional<LanguageTokens> languages = tokenizer_->language_tokens();
  if (!languages) return ids;
  const std::optional<int32_t> language = is_target ? languages->target : languages->source;
  if (!language) {
    throw InputError("this model must be told the language of each ", is_target ? "target" : "source", "; set data.",
                     is_target ? "target" : "source", "_language to its code");
  }
  require_in_vocabulary(std::span(&*language, 1));
  ids.insert(languages->follow_text ? ids.end() : ids.begin(), *language);
  return ids;
}

bool RowEncoder::closes_sources() const {
  return !model_.has_decoder_tokenizer || tokenizer().appends_end_token();
}

bool RowEncoder::cut_side(std::vector<int32_t>& ids, const LengthLimit& limit) const {
  if (std::ssize(ids) <= limit.tokens) return false;
  const std::optional<LanguageTokens> languages = tokenizer_->language_tokens();
  const int64_t closing = std::min<int64_t>(languages && languages->follow_text ? 2 : 1, limit.tokens);
  ids.erase(ids.begin() + (limit.tokens - closing), ids.end() - closing);
  return true;
}

std::vector<int32_t> RowEncoder::framed(std::vector<int32_t> ids, Framing framing) const {
  const std::optional<int32_t> start = tokenizer_->start_id();
  if (start && (framing == Framing::kStart || framing == Framing::kBoth)) ids.insert(ids.begin(), *start);
  if (framing == Framing::kEnd || framing == Framing::kBoth) {
    const std::optional<int32_t> end = tokenizer_->end_id();
    if (!end)
      throw InputError("the tokenizer has no end token to close a text; set model.tokenizer, or give input_ids");
    ids.push_back(*end);
  }
  require_in_vocabulary(ids);
  return ids;
}

void RowEncoder::require_in_vocabulary(std::span<const int32_t> ids) const {
  for (const int32_t id : ids) {
    if (id >= model_.vocab_size) {
      throw InputError("the tokenizer gives id ", id, ", outside the model's vocabulary of ", model_.vocab_size,
                       "; set model.tokenizer to the one that the model was made for");
    }
  }
}

std::vector<int32_t> RowEncoder::checked_ids(const std::vector<int64_t>& numbers, bool are_labels) const {
  std::vector<int32_t> ids;
  ids.reserve(numbers.size());
  for (const int64_t number : numbers) {
    const bool ignored = are_labels && number == kIgnoredLabel;
    if (!ignored && (number < 0 || number >= model_.vocab_size)) {
      throw InputError(are_labels ? "labels[" : "input_ids[", ids.size(), "] is ", number,
                       ", outside the model's vocabulary; use ids from 0 to ", model_.vocab_size - 1,
                       are_labels ? ", or -100 for no loss" : "");
    }
    ids.push_back(static_cast<int32_t>(number));
  }
  return ids;
}

EncodedRow RowEncoder::fit_decoder_only(EncodedRow row, int64_t limit, Prompt prompt) const {
  row.whole_input = std::ssize(row.input_ids);
  fit_decoder_only(std::span(&row, 1), limit, prompt);
  return row;
}

/// The start token stays, and so does data.source_prefix unless it would take much of the room.
void RowEncoder::fit_decoder_only(std::span<EncodedRow> rows, int64_t limit, Prompt prompt) const {
  if (greatest_length(rows) <= limit) return;
  const EncodedRow& row = rows.front();
  const bool spares_prompt = !settings_.context.is_version_1();
  int64_t kept = tokenizer_ != nullptr && tokenizer_->start_id() == row.input_ids.front() ? 1 : 0;
  if (spares_prompt && prompt != Prompt::kIds) {
    const std::vector<int32_t> prefix = tokenize(settings_.source_prefix, Framing::kStart);
    const int64_t shared = std::ranges::mismatch(prefix, row.input_ids).in1 - prefix.begin();
    if (shared <= limit / 2) kept = shared;
  }
  const int64_t end = prompt_length(row);
  const TokenRange text{std::min(kept, end), end};
  fit_to_limit(rows, limit, {std::span(&text, 1), prompt == Prompt::kComposedSource, spares_prompt});
}

}  // namespace ckpt::data
