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
};

}  // namespace ckpt
