#include "data/chat/dropped_fields.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "data/chat/markers.h"

namespace ckpt::data {
namespace {

constexpr size_t kSearchedBytes = 256;
constexpr std::string_view kOtherTemplate = "set data.chat_format to a template that writes ";
constexpr std::string_view kExample = ", such as chat-templates/chatml-tools.jinja among the example configs";
constexpr std::string_view kTurnThinkingOn =
    R"(turn thinking on in data.chat_variables, for most templates with {"enable_thinking": true})";

/// The longest run of letters, digits and spaces near the text's start. Templates trim, quote and escape a text, and
/// take markers out of it, but leave such a run as it is.
std::string_view telltale(std::string_view text) {
  const auto is_plain = [](unsigned char byte) { return byte >= 0x80 || byte == ' ' || std::isalnum(byte) != 0; };
  text = text.substr(0, kSearchedBytes);
  std::string_view longest;
  for (size_t start = 0; start < text.size();) {
    size_t end = start;
    while (end < text.size() && is_plain(text[end])) ++end;
    if (end - start > longest.size()) longest = text.substr(start, end - start);
    start = end + std::max<size_t>(1, leading_marker(text.substr(end)).size());
  }
  // The ends could be white space outside ASCII, which a template's trim removes too.
  constexpr size_t kSpaceBytes = 3;
  longest = trimmed(longest);
  return longest.size() > 4 * kSpaceBytes ? longest.substr(kSpaceBytes, longest.size() - 2 * kSpaceBytes) : longest;
}

bool shows(std::string_view text, std::string_view field) {
  return text.find(telltale(field)) != std::string_view::npos;
}

/// Of a tool or a call, which may be wrapped in {"function": ...}.
std::string_view function_member(const Value& tool, std::string_view name) {
  const Value* function = tool.member("function");
  const Value* member = (function != nullptr ? *function : tool).member(name);
  const std::string* text = member != nullptr ? member->as<std::string>() : nullptr;
  return text != nullptr ? std::string_view(*text) : std::string_view();
}

bool has_member(const Turn& turn, std::string_view name) {
  return std::ranges::count(turn.others, name, &Value::Object::value_type::first) > 0;
}

Remark lost_reasoning(const Turn& turn, const ChatWriter& writer, bool is_last_answer) {
  const std::string_view read = writer.reasoning_field();
  const auto given = std::ranges::find_if(
      turn.others, [](const auto& member) { return std::ranges::count(kReasoningFields, member.first) > 0; });
  const bool is_field = given != turn.others.end();
  const std::string what = is_field ? concat("reasoning (\"", given->first, "\")") : "reasoning";
  if (is_field && !read.empty() && !has_member(turn, read)) {
    return {"have " + what + " that the chat template leaves out",
            concat("it reads that from \"", read, "\", so rename it")};
  }
  if (!read.empty() && !is_last_answer) {
    return {"have " + what + " in an earlier answer, where the chat template leaves it out",
            "to learn it, give that answer a row which ends with it"};
  }
  const std::string or_ignore = concat(", or list ", is_field ? "it" : R"("reasoning")", " in data.ignore_fields");
  return {"have " + what + " that the chat template leaves out",
          concat(kOtherTemplate, "it", kExample, turn.reasoning.empty() ? "" : or_ignore)};
}

/// Whether what asks for an answer has closed the reasoning already.
bool turns_thinking_off(const Conversation& conversation, const ChatWriter& writer) {
  if (!conversation.variables.empty()) return false;  // They may turn it on for this row.
  const std::string opening = writer.opening();
  return std::ranges::any_of(kReasoningEnds, [&](std::string_view end) { return trimmed(opening).ends_with(end); });
}

/// Returns whether the turn's tool calls are all there. `written` is the text from the answer before through this one,
/// and `learnt` its part from where this one starts.
bool check_answer(const Turn& turn, std::string_view written, std::string_view learnt, bool is_last,
                  const Conversation& conversation, const ChatWriter& writer, Remarks& remarks) {
  const std::string_view answer = after_reasoning(turn.content);
  const std::string_view reasoning_within =
      std::string_view(turn.content).substr(0, turn.content.size() - answer.size());
  if (!shows(written, turn.reasoning) || !shows(written, reasoning_within)) {
    remarks.push_back(lost_reasoning(turn, writer, is_last));
  } else if (!shows(learnt, turn.reasoning) || !shows(learnt, reasoning_within)) {
    remarks.push_back({"have reasoning that is not learnt, since the chat template does not let the model write it",
                       std::string(kTurnThinkingOn)});
  } else if (!turn.reasoning.empty() && turns_thinking_off(conversation, writer)) {
    remarks.push_back({"have reasoning, but the chat template will ask the trained model to answer without any",
                       std::string(kTurnThinkingOn)});
  }
  if (!shows(written, answer)) {
    remarks.push_back({"have an answer whose content the chat template leaves out", concat(kOtherTemplate, "it")});
  }
  const auto is_shown = [&](const Value& call) { return shows(written, function_member(call, "name")); };
  if (turn.tool_calls.empty() ||
      (writer.writes_tool_calls(conversation) && std::ranges::all_of(turn.tool_calls, is_shown))) {
    return true;
  }
  remarks.push_back({"have tool calls that the chat template leaves out, so those turns are not learnt",
                     concat(kOtherTemplate, "them", kExample)});
  return false;
}

}  // namespace

void check_for_dropped_fields(const Conversation& conversation, const ChatWriter& writer, ChatText& chat,
                              Remarks& remarks) {
  const std::string_view text = chat.text;
  if (!conversation.tools.empty()) {
    const Value& tool = conversation.tools.front();
    if (!writer.reads_variable("tools") || !shows(text, function_member(tool, "name"))) {
      remarks.push_back({R"(have "tools" that the chat template leaves out)",
                         concat(kOtherTemplate, "them", kExample, R"(, or list "tools" in data.ignore_fields)")});
    }
  }
  for (const auto& [name, value] : conversation.variables) {
    if (writer.reads_variable(name)) continue;
    remarks.push_back({concat("set \"", name, "\", which the chat template does not read"),
                       R"(remove it, or list "documents" or "chat_template_kwargs" in data.ignore_fields)"});
  }

  std::vector<ChatText::Answer> kept;
  auto next = chat.answers.begin();
  size_t searched = 0;  // Turns mostly stand in order, so that the text is searched once.
  for (size_t index = 0; index < conversation.turns.size(); ++index) {
    const Turn& turn = conversation.turns[index];
    if (turn.role != kAssistant) {
      if (shows(text.substr(searched), turn.content) || shows(text, turn.content)) continue;
      remarks.push_back({concat("have a turn of the role \"", turn.role, "\" that the chat template leaves out"),
                         concat(kOtherTemplate, "it", kExample)});
      continue;
    }
    const auto first = next;
    while (next != chat.answers.end() && next->turn == index) ++next;
    if (first == next) continue;
    const std::string_view written = text.substr(searched, std::prev(next)->end - searched);
    searched = std::prev(next)->end;
    const std::string_view learnt = text.substr(first->begin, searched - first->begin);
    if (!turn.is_learnt ||
        check_answer(turn, written, learnt, next == chat.answers.end(), conversation, writer, remarks)) {
      kept.insert(kept.end(), first, next);
    }
  }
  chat.answers = std::move(kept);
}

}  // namespace ckpt::data
