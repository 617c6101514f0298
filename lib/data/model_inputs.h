#pragma once

#include <cstdint>
#include <optional>

namespace ckpt {

/// What the data code needs to know of a model.
struct ModelInputs {
  bool encoder_decoder = false;
  int64_t vocab_size = 0;
  std::optional<int64_t> position_limit;  ///< The longest sequence that the model can take.
  int32_t decoder_start_id = 0;           ///< Encoder-decoder only.
  int32_t pad_id = 0;                     ///< Encoder-decoder only: the decoder's input after an ignored label.
  bool starts_with_last_label = false;    ///< In training, the decoder starts with that and not the start token.
  /// Its tokenizer is a decoder-only model's, as in T5Gemma. A source then ends as that tokenizer ends it, mostly with
  /// no end token, and a target has no start token, since the decoder starts with that one.
  bool has_decoder_tokenizer = false;
};

}  // namespace ckpt
