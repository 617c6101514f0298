#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/dataset.h"

/// What a model is given to generate from.
namespace ckpt {

struct PromptAndReference {
  std::vector<int32_t> prompt;
  std::vector<int32_t> reference;  ///< With any start and end tokens that the labels have, and no ignored label.
};

/// For an encoder-decoder model, the source and the labels. Otherwise all that comes before the last run of scored
/// labels, and that run.
PromptAndReference split_example(const Example& example, const ModelInputs& model);

enum class PromptForm : uint8_t {
  kSource,    ///< The source of a pair, after data.source_prefix.
  kUserTurn,  ///< A conversation of one turn in data.chat_format, up to where the answer starts.
};

struct EncodedPrompt {
  std::vector<int32_t> ids;  ///< Never empty.
  bool truncated = false;
};

/// The ids that training gives the same text. A decoder-only model's prompt loses its start if it would leave no room
/// for a token within data.max_length. An InputError gives cause and remedy; the caller adds the place.
EncodedPrompt encode_prompt(const std::string& text, const DataSettings& settings, const ModelInputs& model,
                            const Tokenizer& tokenizer, PromptForm form = PromptForm::kSource);

}  // namespace ckpt
