#pragma once

#include <vector>

#include "data/rows/row_encoder.h"

namespace ckpt::data {

/// Turns a preference into two sequences that have the same prompt tokens, cut or not. Safe to share between threads.
class PreferenceEncoder {
 public:
  /// `encoder` must outlive it, and `tokenizer` may be null.
  PreferenceEncoder(const RowEncoder& encoder, const ModelInputs& model, const Tokenizer* tokenizer);

  /// Both are pairs or both conversations, with one prompt. Gives the chosen sequence and then the rejected one. An
  /// InputError gives cause and remedy; the caller adds the place.
  std::vector<EncodedRow> encode(const Row& chosen, const Row& rejected, Remarks& remarks) const;

 private:
  const RowEncoder& encoder_;
  bool is_encoder_decoder_;
  const Tokenizer* tokenizer_;
};

}  // namespace ckpt::data
