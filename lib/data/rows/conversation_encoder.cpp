#include "data/rows/conversation_encoder.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/hash.h"
#include "data/chat/dropped_fields.h"
#include "data/chat/markers.h"
#include "data/dataset.h"
#include "data/readers/json_value.h"
#include "data/rows/token_counter.h"
#include "data/rows/truncation.h"

namespace ckpt::data {
namespace {

/// Where the turns' contents lie in the text. They are looked for from the end, since a template's own preamble is
/// where a short content is most likely to occur by chance. One that the template has changed is not found.
std::vector<std::string_view> find_contents(std::span<const Turn> turns, std::string_view text) {
  std::vector<std::string_view> found;
  for (const Turn& turn : std::views::reverse(turns)) {
    const std::string_view content = trimmed(turn.content);
    const size_t place = content.empty() ? std::string_view::npos : text.rfind(content);
    if (place == std::string_view::npos) continue;
    found.push_back(text.substr(place, content.size()));
    text = text.substr(0, place);
  }
  std::ranges::reverse(found);
  return found;
}

std::optional<std::string> reference_of(const Turn& turn) {
  if (!turn.tool_calls.empty()) return std::nullopt;  // Only the template knows how they are spelt.
  return std::string(after_reasoning(turn.content));
}

/// The turns before the first that is learnt.
std::span<const Turn> prompt_turns(const Conversation& conversation) {
  return {conversation.turns.begin(), std::ranges::find_if(conversation.turns, &Turn::is_learnt)};
}

/// The text before the answer of that turn; nothing if the format wrote none for it.
std::optional<std::string_view> text_before_answer(const ChatText& chat, size_t turn) {
  const auto answer = std::ranges::find(chat.answers, turn, &ChatText::Answer::turn);
  if (answer == chat.answers.end()) return std::nullopt;
  return std::string_view(chat.text).substr(0, answer->begin);
}

}  // namespace

ConversationEncoder::ConversationEncoder(const DataSettings& settings, const Tokenizer& tokenizer)
    : settings_(settings), tokenizer_(tokenizer) {
  try {
    writer_ = make_chat_writer(settings, tokenizer);
  } catch (const InputError&) {
    writer_error_ = std::current_exception();
    return;
  }
  const std::string opening = writer_->opening();
  const std::string closing = writer_->closing();
  for (const std::string_view marker : {leading_marker(trimmed(opening)), trailing_marker(closing)}) {
    if (!marker.empty() && marker != kReasoningStart && marker != kReasoningEnd) markers_.emplace_back(marker);
  }
}

const ChatWriter& ConversationEncoder::writer() const {
  if (writer_error_) std::rethrow_exception(writer_error_);
  return *writer_;
}

void ConversationEncoder::check_for_markers(const Conversation& conversation, Remarks& remarks) const {
  for (const std::string& marker : markers_) {
    const auto holds_it = [&](const Turn& turn) { return turn.content.find(marker) != std::string::npos; };
    if (std::ranges::none_of(conversation.turns, holds_it)) continue;
    remarks.push_back({"hold " + in_quotes(marker) + " in a turn's content, a marker that the chat format adds itself",
                       "remove it, or give text that is formatted already as \"text\" rows"});
  }
}

EncodedRow ConversationEncoder::encode(const Conversation& conversation, int64_t limit, Remarks& remarks) const {
  if (conversation.turns.empty()) return {};
  ChatText chat = writer().write(conversation);
  check_for_dropped_fields(conversation, writer(), chat, remarks);
  check_for_markers(conversation, remarks);
  std::erase_if(chat.answers,
                [&](const ChatText::Answer& answer) { return !conversation.turns[answer.turn].is_learnt; });

  EncodedRow row{tokenizer_.encode(chat.text), {}};
  const std::vector<int32_t>& ids = row.input_ids;
  row.labels.assign(ids.size(), kIgnoredLabel);
  row.whole_input = std::ssize(ids);
  TokenCounter counter(tokenizer_, chat.text, ids);
  const ChatText::Answer* last_kept = nullptr;
  int64_t answered = 0;
  for (const ChatText::Answer& answer : chat.answers) {
    const int64_t first = counter.count_to(answer.begin).whole;
    const int64_t last = std::max(first, counter.count_to(answer.end).begun);
    row.lost.later_turns = last > limit && answered > 0;
    if (row.lost.later_turns) break;
    std::copy(ids.begin() + first, ids.begin() + last, row.labels.begin() + first);
    answered = last;
    last_kept = &answer;
  }
  if (answered == 0) return row;
  const Turn& answer_turn = conversation.turns[last_kept->turn];
  const std::string_view prompt_text = std::string_view(chat.text).substr(0, last_kept->begin);
  row.reference = reference_of(answer_turn);
  row.prompt_hash = hash_number(std::as_bytes(std::span(prompt_text)));
  if (answer_turn.tool_calls.empty() && trimmed(answer_turn.content).empty()) {
    remarks.push_back({"end in an empty answer", "they teach the model to write nothing"});
  }
  if (std::ssize(ids) <= limit) return row;
  row.input_ids.resize(answered);
  row.labels.resize(answered);
  fit(std::span(&row, 1), limit, std::span(conversation.turns).first(last_kept->turn), prompt_text);
  return row;
}

EncodedRow ConversationEncoder::encode_prompt(const Conversation& conversation, int64_t limit) const {
  const std::string text = writer().write_prompt(conversation);
  EncodedRow row{tokenizer_.encode(text), {}};
  row.labels.assign(row.input_ids.size(), kIgnoredLabel);
  fit(std::span(&row, 1), limit, conversation.turns, text);
  return row;
}

EncodedRow ConversationEncoder::encode_completion(const Conversation& conversation, Remarks& remarks) const {
  ChatText chat = writer().write(conversation);
  check_for_dropped_fields(conversation, writer(), chat, remarks);
  check_for_markers(conversation, remarks);
  EncodedRow row{tokenizer_.encode(chat.text), {}};
  const std::vector<int32_t>& ids = row.input_ids;
  row.labels.assign(ids.size(), kIgnoredLabel);
  const std::span<const Turn> turns = prompt_turns(conversation);
  const std::optional<std::string_view> prompt_text = text_before_answer(chat, turns.size());
  if (!prompt_text) return row;
  for (size_t turn = turns.size(); turn < conversation.turns.size(); ++turn) {
    if (conversation.turns[turn].is_learnt && !text_before_answer(chat, turn)) return row;
  }

  const std::string asking =
      writer().write_prompt({{turns.begin(), turns.end()}, conversation.tools, conversation.variables});
  // Some templates write the prompt's turns differently once an answer follows. TRL would then score those turns.
  const std::vector<std::string_view> contents = find_contents(turns, *prompt_text);
  const size_t contents_end =
      contents.empty() ? 0 : static_cast<size_t>(contents.back().data() - prompt_text->data()) + contents.back().size();
  const int64_t prompt = asking.starts_with(prompt_text->substr(0, contents_end))
                             ? common_length(tokenizer_.encode(asking), ids)
                             : TokenCounter(tokenizer_, chat.text, ids).count_to(prompt_text->size()).whole;
  std::copy(ids.begin() + prompt, ids.end(), row.labels.begin() + prompt);
  row.reference = reference_of(conversation.turns[turns.size()]);
  row.prompt_hash = hash_number(std::as_bytes(std::span(*prompt_text)));
  return row;
}

void ConversationEncoder::fit_completions(std::span<EncodedRow> rows, int64_t limit,
                                          const Conversation& conversation) const {
  if (greatest_length(rows) <= limit) return;
  const ChatText chat = writer().write(conversation);
  const std::span<const Turn> turns = prompt_turns(conversation);
  fit(rows, limit, turns, text_before_answer(chat, turns.size()).value_or(""));
}

void ConversationEncoder::fit(std::span<EncodedRow> rows, int64_t limit, std::span<const Turn> turns,
                              std::string_view prompt_text) const {
  if (greatest_length(rows) <= limit) return;
  const EncodedRow& row = rows.front();
  const int64_t prompt = prompt_length(row);
  if (settings_.context.is_version_1()) {
    const TokenRange all{std::min<int64_t>(prompt, tokenizer_.start_id() == row.input_ids.front() ? 1 : 0), prompt};
    fit_to_limit(rows, limit, {.texts = std::span(&all, 1), .spares_prompt = false});
    return;
  }
  TokenCounter counter(tokenizer_, prompt_text, row.input_ids);
  std::vector<TokenRange> texts;
  for (const std::string_view content : find_contents(turns, prompt_text)) {
    const auto place = static_cast<size_t>(content.data() - prompt_text.data());
    const int64_t begin = counter.count_to(place).begun;
    const int64_t end = std::min(prompt, counter.count_to(place + content.size()).whole);
    if (begin < end) texts.push_back({begin, end});
  }
  fit_to_limit(rows, limit, {.texts = texts, .cuts_middle = true});
}

}  // namespace ckpt::data
