#pragma once

#include <memory>

#include "tokenizer/decoders.h"
#include "tokenizer/normalizers.h"
#include "tokenizer/pre_tokenizers.h"
#include "tokenizer/subword_model.h"

namespace ckpt::tokenizer {

/// The steps that treat the text between added tokens. Each stage runs its steps in order, and may have none.
struct Pipeline {
  std::vector<Normalizer> normalizers;
  std::vector<PreTokenizer> pre_tokenizers;
  std::unique_ptr<SubwordModel> model;
  std::unique_ptr<SubwordModel> target_model;  ///< Takes its place for targets, with the same pieces; mostly null.
  std::vector<Decoder> decoders;

  std::string normalize(std::string_view text) const {
    std::string result(text);
    for (const Normalizer& step : normalizers) result = step(result);
    return result;
  }

  /// Appends the ids of a normalised text that is not empty. `starts_text`: no added token came before it.
  void encode(const SubwordModel& with, std::string_view text, bool starts_text, std::vector<int32_t>& ids) const {
    WordSink sink = [&](std::string_view word) { with.encode(word, ids); };
    for (size_t count = pre_tokenizers.size(); count > 0; --count) {
      sink = [&step = pre_tokenizers[count - 1], starts_text, next = std::move(sink)](std::string_view word) {
        step(word, starts_text, next);
      };
    }
    sink(text);
  }

  /// The text that a row of pieces and added tokens stands for.
  std::string decode(std::vector<std::string> tokens) const {
    for (const Decoder& step : decoders) step(tokens);
    std::string text;
    for (const std::string& token : tokens) text += token;
    return text;
  }
};

}  // namespace ckpt::tokenizer
