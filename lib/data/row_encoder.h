#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/dataset.h"
#include "data/row.h"

namespace ckpt::data {

struct EncodedRow {
  std::vector<int32_t> input_ids, labels;  ///< As in Example.
  bool input_cut = false;                  ///< To the input limit, which is a decoder-only model's only one.
  bool target_cut = false;
};

struct LengthLimit {
  std::string_view config_key;
  int64_t tokens = 0;
};

/// Turns rows into the ids and labels that one model takes. Safe to share between threads.
class RowEncoder {
 public:
  /// InputError if a length setting is more than the model can take. `tokenizer` may be null.
  RowEncoder(const DataSettings& settings, const ModelInputs& model, const Tokenizer* tokenizer);

  /// An InputError gives cause and remedy; the caller adds the place.
  EncodedRow encode(const Row& row) const;

  const LengthLimit& input_limit() const { return input_limit_; }
  const LengthLimit& target_limit() const { return target_limit_; }

 private:
  EncodedRow encode_form(const PairRow& row) const;
  EncodedRow encode_form(const TextRow& row) const;
  EncodedRow encode_form(const TokenRow& row) const;

  /// The text's ids, between the tokenizer's start and end tokens where asked for.
  enum class Framing : uint8_t { kStart, kEnd, kBoth };
  std::vector<int32_t> tokenize(std::string_view text, Framing framing) const;

  std::vector<int32_t> checked_ids(const std::vector<int64_t>& numbers, bool are_labels) const;
  EncodedRow fit_decoder_only(EncodedRow row) const;

  std::string source_prefix_;
  ModelInputs model_;
  const Tokenizer* tokenizer_;
  LengthLimit input_limit_, target_limit_;
};

}  // namespace ckpt::data
