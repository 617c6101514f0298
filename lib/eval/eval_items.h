#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "metrics/references.h"

namespace ckpt {

/// The text of what a model writes. It refers to the tokenizer, which may be null: each id is then a word.
class AnswerDecoder {
 public:
  /// `is_chat`: whether answers may start with reasoning.
  AnswerDecoder(const Tokenizer* tokenizer, std::vector<int32_t> end_ids, bool is_chat);

  /// Without special tokens.
  std::string text_of(std::span<const int32_t> ids) const;

  /// Also without the token that ended it, and without reasoning.
  std::string answer_of(std::span<const int32_t> ids) const;

 private:
  const Tokenizer* tokenizer_;
  std::vector<int32_t> end_ids_;
  bool is_chat_;
};

/// One prompt for the model, and the texts that its output is scored against.
struct EvalItem {
  int64_t row = 0;  ///< The first that has this prompt.
  std::vector<int32_t> prompt;
  metrics::References references;
};

/// One item for each row of the file, or with eval.group_references for each prompt. Warns of prompts that repeat
/// without it, and of references that are longer than `max_new_tokens`.
std::vector<EvalItem> eval_items(const Dataset& data, const ModelInputs& model, const AnswerDecoder& decoder,
                                 const EvalSettings& settings, int64_t max_new_tokens);

}  // namespace ckpt
