#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "data/readers/value.h"

namespace ckpt::data {

inline constexpr std::string_view kSystem = "system";
inline constexpr std::string_view kUser = "user";
inline constexpr std::string_view kAssistant = "assistant";
inline constexpr std::string_view kTool = "tool";

/// The names under which files hold, and templates read, an assistant's reasoning.
inline constexpr std::array<std::string_view, 3> kReasoningFields{"reasoning_content", "thinking", "reasoning"};

/// Around reasoning that is written within an answer.
inline constexpr std::string_view kReasoningStart = "<think>";
inline constexpr std::string_view kReasoningEnd = "</think>";

/// The same in Gemma 4, where they are special tokens.
inline constexpr std::string_view kChannelStart = "<|channel>";
inline constexpr std::string_view kChannelEnd = "<channel|>";

inline constexpr std::array kReasoningEnds{kReasoningEnd, kChannelEnd};

struct Turn {
  std::string_view role = kUser;  ///< Of a constant.
  std::string content = {};
  bool has_content = true;              ///< A turn with tool calls may have none.
  std::vector<std::string> parts = {};  ///< `content` in pieces, if the file gives a list of parts.
  std::string reasoning = {};           ///< From a part, or a copy of that in `others`.
  Value::List tool_calls = {};          ///< Each {"type": "function", "function": {"name", "arguments"}}.
  Value::Object others = {};            ///< Members that reach the template as they are, such as "name".
  bool is_learnt = false;
};

struct Conversation {
  std::vector<Turn> turns;
  Value::List tools = {};
  Value::Object variables = {};  ///< For the template; they count before data.chat_variables.
};

/// What follows any reasoning that is written within an answer.
inline std::string_view after_reasoning(std::string_view answer) {
  for (const std::string_view marker : kReasoningEnds) {
    if (const size_t end = answer.rfind(marker); end != std::string_view::npos)
      answer.remove_prefix(end + marker.size());
  }
  return answer;
}

}  // namespace ckpt::data
