#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/dataset.h"
#include "data/rows/conversation_encoder.h"
#include "data/rows/encoded_row.h"
#include "data/rows/row.h"
#include "data/rows/text_checks.h"

namespace ckpt::data {

struct LengthLimit {
  std::string_view config_key;
  int64_t tokens = 0;
};

struct LengthLimits {
  /// InputError if a length setting is more than the model can take.
  LengthLimits(const DataSettings& settings, const ModelInputs& model);

  LengthLimit input;
  LengthLimit target;  ///< Only an encoder-decoder model has one.
};

/// Turns rows into the ids and labels that one model takes. Safe to share between threads.
class RowEncoder {
 public:
  /// `settings` must outlive it, and `tokenizer` may be null.
  RowEncoder(const DataSettings& settings, const ModelInputs& model, const Tokenizer* tokenizer);

  /// One row, or the windows of a long text. An InputError gives cause and remedy; the caller adds the place.
  std::vector<EncodedRow> encode(const Row& row, Remarks& remarks) const;

  /// What asks for the row's answer, with no labels, and in a decoder-only model with room for one more token. A pair's
  /// target is left out. A text, token ids and a conversation are taken whole.
  EncodedRow encode_prompt(const Row& row) const;

  /// For a decoder-only model: a pair or a conversation of any length, with labels on all that follows its prompt.
  EncodedRow encode_uncut(const Row& row, Remarks& remarks) const;

  /// Cuts such rows, which have one prompt, so that they keep the same tokens of it. The first is that of `row`.
  void fit_together(std::span<EncodedRow> rows, const Row& row) const;

 private:
  EncodedRow encode_source(const std::string& source) const;
  std::vector<int32_t> source_ids(const PairRow& row) const;
  EncodedRow encode_pair(const PairRow& row) const;
  EncodedRow encode_ids(const TokenRow& row) const;
  std::vector<EncodedRow> encode_windows(const TextRow& row) const;
  EncodedRow join_pair(const PairRow& row) const;

  const Tokenizer& tokenizer() const;
  const ConversationEncoder& conversations() const;

  /// The text's ids, between the tokenizer's start and end tokens where asked for.
  enum class Framing : uint8_t { kStart, kEnd, kBoth };
  std::vector<int32_t> tokenize(std::string_view text, Framing framing) const;
  std::vector<int32_t> framed(std::vector<int32_t> ids, Framing framing) const;

  /// A source or a target of an encoder-decoder model, between both tokens and with that of its language.
  std::vector<int32_t> tokenize_side(std::string_view text, bool is_target) const;

  /// Whether an encoder's text ends in the end token.
  bool closes_sources() const;

  /// Cuts such a text, as Transformers does, before the tokens that close it. Returns whether anything had to go.
  bool cut_side(std::vector<int32_t>& ids, const LengthLimit& limit) const;

  void require_in_vocabulary(std::span<const int32_t> ids) const;
  std::vector<int32_t> checked_ids(const std::vector<int64_t>& numbers, bool are_labels) const;

  /// What a decoder-only row's prompt is made of, which decides what it keeps when it is cut.
  enum class Prompt : uint8_t { kIds, kSource, kComposedSource };
  EncodedRow fit_decoder_only(EncodedRow row, int64_t limit, Prompt prompt) const;
  void fit_decoder_only(std::span<EncodedRow> rows, int64_t limit, Prompt prompt) const;
  void refuse_if_long(const EncodedRow& row) const;

  const DataSettings& settings_;
  ModelInputs model_;
  const Tokenizer* tokenizer_;
  LengthLimits limits_;
  std::optional<ConversationEncoder> conversations_;  ///< For a decoder-only model with a tokenizer.
  std::optional<TextChecks> checks_;                  ///< If there is a tokenizer.
  std::optional<std::vector<std::string>> language_tags_;
};

}  // namespace ckpt::data
