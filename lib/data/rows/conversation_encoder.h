#pragma once

#include <exception>
#include <memory>

#include "data/chat/chat_writer.h"
#include "data/remark.h"
#include "data/rows/encoded_row.h"

namespace ckpt::data {

/// Turns conversations into ids and labels for a decoder-only model. Safe to share between threads. An InputError gives
/// cause and remedy; the caller adds the place.
class ConversationEncoder {
 public:
  /// Both must outlive it. A template that cannot be read is refused only once a conversation needs it.
  ConversationEncoder(const DataSettings& settings, const Tokenizer& tokenizer);

  /// A long conversation keeps its first whole exchanges. If not even one fits, that one is cut.
  EncodedRow encode(const Conversation& conversation, int64_t limit, Remarks& remarks) const;

  /// The conversation and what asks for an answer, with no labels.
  EncodedRow encode_prompt(const Conversation& conversation, int64_t limit) const;

  /// Uncut, and labelled as TRL does: from the first token that is not the prompt's to the very end. The prompt is the
  /// turns before the first that is learnt. There are no labels if the format leaves out a turn that is learnt.
  EncodedRow encode_completion(const Conversation& conversation, Remarks& remarks) const;

  /// `rows` come from `encode_completion` and have one prompt. The first is that of `conversation`.
  void fit_completions(std::span<EncodedRow> rows, int64_t limit, const Conversation& conversation) const;

 private:
  const ChatWriter& writer() const;
  void check_for_markers(const Conversation& conversation, Remarks& remarks) const;

  /// Each row has at most one answer. Their prompt is `turns`, which the format wrote as `prompt_text`.
  void fit(std::span<EncodedRow> rows, int64_t limit, std::span<const Turn> turns, std::string_view prompt_text) const;

  const DataSettings& settings_;
  const Tokenizer& tokenizer_;
  std::unique_ptr<ChatWriter> writer_;
  std::exception_ptr writer_error_;
  std::vector<std::string> markers_;  ///< Those that open and close an answer.
};

}  // namespace ckpt::data
