#include "data/row_encoder.h"

#include <algorithm>

#include "base/error.h"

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

/// Transformers truncates a text before it adds the end token, so that token survives.
bool cut_before_end_token(std::vector<int32_t>& ids, const LengthLimit& limit) {
  const int32_t end = ids.back();
  const bool was_cut = cut(ids, limit);
  ids.back() = end;
  return was_cut;
}

}  // namespace

RowEncoder::RowEncoder(const DataSettings& settings, const ModelInputs& model, const Tokenizer* tokenizer)
    : source_prefix_(settings.source_prefix), model_(model), tokenizer_(tokenizer) {
  if (model.encoder_decoder) {
    input_limit_ = checked_limit("data.max_source_length", settings.max_source_length, model);
    target_limit_ = checked_limit("data.max_target_length", settings.max_target_length, model);
  } else {
    const int64_t fallback = std::min(kDefaultMaxLength, model.position_limit.value_or(kDefaultMaxLength));
    input_limit_ = checked_limit("data.max_length", settings.max_length.value_or(fallback), model);
  }
}

EncodedRow RowEncoder::encode(const Row& row) const {
  return std::visit([this](const auto& form) { return encode_form(form); }, row);
}

EncodedRow RowEncoder::encode_form(const PairRow& row) const {
  if (row.source.empty() && row.target.empty()) throw InputError("source and target are both empty; remove the line");
  const std::string source = source_prefix_ + row.source;
  if (model_.encoder_decoder) {
    EncodedRow encoded{tokenize(source, Framing::kBoth), tokenize(row.target, Framing::kBoth)};
    encoded.input_cut = cut_before_end_token(encoded.input_ids, input_limit_);
    encoded.target_cut = cut_before_end_token(encoded.labels, target_limit_);
    return encoded;
  }
  std::vector<int32_t> ids = tokenize(source, Framing::kStart);
  std::vector<int32_t> labels(ids.size(), kIgnoredLabel);
  for (const int32_t id : tokenize(row.target, Framing::kEnd)) {
    ids.push_back(id);
    labels.push_back(id);
  }
  return fit_decoder_only({std::move(ids), std::move(labels)});
}

EncodedRow RowEncoder::encode_form(const TextRow& row) const {
  if (model_.encoder_decoder) {
    throw InputError("the row is plain text, but an encoder-decoder model needs a source and a target; ",
                     "name them with data.source_field and data.target_field");
  }
  if (row.text.empty()) return {};
  const std::vector<int32_t> ids = tokenize(row.text, Framing::kBoth);
  return fit_decoder_only({ids, ids});
}

EncodedRow RowEncoder::encode_form(const TokenRow& row) const {
  if (row.input_ids.empty()) throw InputError("input_ids is empty; remove the line");
  if (model_.encoder_decoder && (!row.labels || row.labels->empty())) {
    throw InputError("the row has no labels, which an encoder-decoder model needs; add the target's ids as \"labels\"");
  }
  EncodedRow encoded{checked_ids(row.input_ids, /*are_labels=*/false), {}};
  encoded.labels = row.labels ? checked_ids(*row.labels, /*are_labels=*/true) : encoded.input_ids;
  if (model_.encoder_decoder) {
    encoded.input_cut = cut(encoded.input_ids, input_limit_);
    encoded.target_cut = cut(encoded.labels, target_limit_);
    return encoded;
  }
  if (encoded.labels.size() != encoded.input_ids.size()) {
    throw InputError("the row has ", encoded.input_ids.size(), " input_ids but ", encoded.labels.size(),
                     " labels; a decoder-only model needs one label for each id, unshifted, with -100 for no loss");
  }
  return fit_decoder_only(std::move(encoded));
}

std::vector<int32_t> RowEncoder::tokenize(std::string_view text, Framing framing) const {
  if (tokenizer_ == nullptr) {
    throw InputError("the row holds text, but the model has no tokenizer; set model.tokenizer, or give input_ids");
  }
  const std::optional<int32_t> start = tokenizer_->start_id();
  const std::optional<int32_t> end = tokenizer_->end_id();
  if (!end) throw InputError("the tokenizer has no end token to close a text; set model.tokenizer, or give input_ids");
  std::vector<int32_t> ids = tokenizer_->encode(text);
  if (framing != Framing::kEnd && start) ids.insert(ids.begin(), *start);
  if (framing != Framing::kStart) ids.push_back(*end);
  for (const int32_t id : ids) {
    if (id >= model_.vocab_size) {
      throw InputError("the tokenizer gives id ", id, ", outside the model's vocabulary of ", model_.vocab_size,
                       "; set model.tokenizer to the one that the model was made for");
    }
  }
  return ids;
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

/// The source is what comes before the first label. Its start goes first, but for the start token; then the row's
/// end, with the end token, since the text does not end there.
EncodedRow RowEncoder::fit_decoder_only(EncodedRow row) const {
  const int64_t excess = std::ssize(row.input_ids) - input_limit_.tokens;
  if (excess <= 0) return row;
  const int64_t kept = tokenizer_ != nullptr && tokenizer_->start_id() == row.input_ids.front() ? 1 : 0;
  const auto source = row.labels.begin() + kept;
  const int64_t removed =
      std::find_if(source, source + excess, [](int32_t label) { return label != kIgnoredLabel; }) - source;
  for (std::vector<int32_t>* ids : {&row.input_ids, &row.labels}) {
    ids->erase(ids->begin() + kept, ids->begin() + kept + removed);
    cut(*ids, input_limit_);
  }
  row.input_cut = true;
  return row;
}

}  // namespace ckpt::data
