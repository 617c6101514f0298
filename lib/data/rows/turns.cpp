#include "data/rows/turns.h"

#include <algorithm>

#include "base/error.h"
#include "data/readers/folded_name.h"
#include "data/readers/json_value.h"
#include "data/rows/known_fields.h"

namespace ckpt::data {
namespace {

/// ShareGPT's name for an assistant's turn whose content is a tool call in JSON.
constexpr std::string_view kFunctionCall = "function_call";

constexpr auto kRoles = std::to_array<std::pair<std::string_view, std::string_view>>({
    {kUser, kUser},
    {kAssistant, kAssistant},
    {kSystem, kSystem},
    {kTool, kTool},
    {"developer", "developer"},
    {"ipython", kTool},
    {"function", kTool},
    {"human", kUser},
    {"gpt", kAssistant},
    {kFunctionCall, kAssistant},
    {"observation", kTool},
});

/// The names under which OpenAI, LLaMA-Factory, Axolotl and ms-swift say whether a turn is learnt.
constexpr std::array kWeightFields{"weight", "loss_weight", "train", "training", "loss"};

Value as_function(Value function) {
  return {Value::Object{{"type", {std::string("function")}}, {"function", std::move(function)}}};
}

/// `calls` is one call or a list of them, or JSON text of either.
void add_tool_calls(const Value& calls, Turn& turn) {
  Value parsed = unpacked(calls, "a tool call");
  if (auto* items = std::get_if<Value::List>(&parsed.content)) {
    for (const Value& item : *items) add_tool_calls(item, turn);
    return;
  }
  if (parsed.member("function") == nullptr) {
    const Value* id = parsed.member("id");
    Value wrapped = as_function(parsed);
    if (id != nullptr) std::get<Value::Object>(wrapped.content).emplace_back("id", *id);
    parsed = std::move(wrapped);
  }
  const Value* name = parsed.member("function")->member("name");
  if (name == nullptr || name->as<std::string>() == nullptr) {
    throw InputError(R"(a tool call has no name; write it as {"name": ..., "arguments": {...}})");
  }
  turn.tool_calls.push_back(std::move(parsed));
}

void add_part(const Value& part, std::span<const std::string> ignored, Turn& turn) {
  const auto* members = part.as<Value::Object>();
  if (members == nullptr) {
    turn.parts.push_back(text_of(part, "a part of its content"));
    return;
  }
  Fields fields(*members, {});
  const std::string type = fields.find("type") != nullptr ? fields.take_text("type") : "text";
  const bool is_text = type == "text" || type == "input_text" || type == "output_text";
  if (!is_text && std::ranges::count(ignored, type) > 0) return;
  const bool is_reasoning = std::ranges::count(kReasoningFields, type) > 0;
  if (!is_text && !is_reasoning && type != "tool_call") {
    throw InputError("a part of its content has the type ", in_quotes(type),
                     ", but only text, reasoning and tool calls are read; remove such rows, or list ", in_quotes(type),
                     " in data.ignore_fields");
  }
  const Value* value = nullptr;
  for (const std::string_view name : {std::string_view(type), {"text"}, {"value"}, {"content"}}) {
    if (value == nullptr) value = fields.take(name);
  }
  if (value == nullptr) throw InputError(R"(a part of its content has no "text"; give it one)");
  for (const char* name : kWeightFields) {
    if (fields.find(name) == nullptr || std::ranges::count(ignored, name) > 0) continue;
    throw InputError("a part of its content has a \"", name, "\", but a turn is learnt whole or not at all; ",
                     "move it to the turn, or list it in data.ignore_fields");
  }
  if (is_text) {
    turn.parts.push_back(text_of(*value, "text"));
  } else if (is_reasoning) {
    turn.reasoning += text_of(*value, type);
  } else {
    add_tool_calls(*value, turn);
  }
}

void read_content(const Value& content, std::span<const std::string> ignored, Turn& turn) {
  const auto* parts = content.as<Value::List>();
  if (parts == nullptr) {
    turn.content = text_of(content, "content");
    return;
  }
  for (const Value& part : *parts) add_part(part, ignored, turn);
  for (const std::string& part : turn.parts) turn.content += part;
  turn.has_content = !turn.parts.empty() || turn.tool_calls.empty();
}

void read_weight(Fields& fields, Turn& turn, Remarks& remarks) {
  turn.is_learnt = turn.role == kAssistant;
  for (const char* name : kWeightFields) {
    const Value* weight = fields.take(name);
    if (weight == nullptr) continue;
    const std::optional<bool> is_learnt = as_truth(*weight);
    if (!is_learnt) {
      throw InputError('"', name, "\" is ", as_text(*weight).value_or(weight->describe_type()).substr(0, 20),
                       ", but a turn is learnt or not; give 0 or 1, or list \"", name, "\" in data.ignore_fields");
    }
    if (*is_learnt && turn.role != kAssistant) {
      remarks.push_back(
          {concat("ask with \"", name, "\" to learn a turn that is not the assistant's, which is not done"),
           "set it to 0 there, or remove it"});
    }
    turn.is_learnt &= *is_learnt;
  }
}

std::pair<std::string_view, std::string_view> read_role(Fields& fields) {
  const std::string name = fields.take_text(fields.has_column("role") ? "role" : "from");
  auto role = std::ranges::find(kRoles, name, &decltype(kRoles)::value_type::first);
  if (role == kRoles.end()) role = std::ranges::find(kRoles, folded_name(name), &decltype(kRoles)::value_type::first);
  if (role != kRoles.end()) return *role;
  throw InputError(name.empty() ? "it has no \"role\"" : "its role is " + in_quotes(name),
                   R"(; give "system", "user", "assistant" or "tool")");
}

Turn read_turn(const Value& message, std::span<const std::string> ignored, Remarks& remarks) {
  const auto* members = message.as<Value::Object>();
  if (members == nullptr) throw InputError("it is ", message.describe_type(), R"(; make it {"role", "content"})");
  Fields fields(*members, ignored);
  const auto [role_in_file, role] = read_role(fields);
  Turn turn{role};
  for (const std::string_view name : {std::string_view("tool_calls"), kFunctionCall}) {
    const Value* calls = fields.take(name);
    if (calls != nullptr && !is_empty(*calls)) add_tool_calls(*calls, turn);
  }
  const Value* content = fields.take(fields.has_column("content") ? "content" : "value");
  if (content != nullptr && role_in_file == kFunctionCall) {
    add_tool_calls(*content, turn);
    content = nullptr;
  }
  if (content != nullptr) read_content(*content, ignored, turn);
  for (const std::string_view name : kReasoningFields) {
    if (const Value* reasoning = fields.find(name); reasoning != nullptr && turn.reasoning.empty()) {
      turn.reasoning = as_text(*reasoning).value_or("");
    }
  }
  read_weight(fields, turn, remarks);
  judge_unused_turn_fields(fields);
  if (content == nullptr && turn.tool_calls.empty()) throw InputError(R"(it has no "content"; give it one)");
  if (!turn.tool_calls.empty() && role != kAssistant) {
    throw InputError("it has tool calls, but only the assistant makes those; correct its role");
  }
  turn.has_content &= content != nullptr;
  for (const Fields::Member* member : fields.take_rest()) turn.others.push_back(*member);
  return turn;
}

}  // namespace

bool holds_turns(const Value& value) {
  if (const auto* cell = value.as<Value::Cell>()) {
    const std::optional<Value> parsed = cell->text.starts_with('[') ? try_parse_json(cell->text) : std::nullopt;
    return parsed && holds_turns(*parsed);
  }
  const auto* items = value.as<Value::List>();
  const Value& first = items != nullptr && !items->empty() ? items->front() : value;
  return first.member("role") != nullptr || first.member("from") != nullptr;
}

bool is_share_gpt(const Value::List& messages) {
  return !messages.empty() && messages.front().member("from") != nullptr;
}

std::vector<Turn> read_turns(const Value::List& messages, std::string_view name, std::span<const std::string> ignored,
                             Remarks& remarks) {
  std::vector<Turn> turns;
  turns.reserve(messages.size());
  try {
    for (const Value& message : messages) turns.push_back(read_turn(message, ignored, remarks));
  } catch (const InputError& error) {
    throw InputError(name, '[', turns.size(), "]: ", error.what());
  }
  return turns;
}

std::vector<Turn> read_history(const Value::List& exchanges) {
  std::vector<Turn> turns;
  for (const Value& exchange : exchanges) {
    const auto* texts = exchange.as<Value::List>();
    if (texts == nullptr || texts->size() != 2) {
      throw InputError("history[", turns.size() / 2, "] is no list of two texts; write [prompt, answer]");
    }
    turns.push_back({kUser, text_of(texts->front(), "history")});
    turns.push_back({.role = kAssistant, .content = text_of(texts->back(), "history"), .is_learnt = true});
  }
  return turns;
}

Conversation read_conversation(std::vector<Turn> turns, Fields& row, bool has_bare_tools) {
  Conversation conversation{std::move(turns)};
  std::vector<Turn>& all = conversation.turns;
  // A "system" that contradicts the row's own system turn stays unused, and is reported as such.
  if (const Value* field = row.find("system"); field != nullptr && !is_empty(*field)) {
    std::string system = text_of(*field, "system");
    const bool has_turn = !all.empty() && all.front().role == kSystem;
    if (!has_turn || all.front().content == system) row.take("system");
    if (!has_turn) all.insert(all.begin(), {kSystem, std::move(system)});
  }

  conversation.tools = row.take_list("tools");
  if (conversation.tools.empty()) {
    conversation.tools = row.take_list("functions");
    has_bare_tools = true;
  }
  for (Value& tool : conversation.tools) {
    tool = unpacked(tool, "tools");
    if (tool.as<Value::Object>() == nullptr) {
      throw InputError(R"("tools" holds )", tool.describe_type(), "; describe each tool as an object");
    }
    if (has_bare_tools && tool.member("function") == nullptr) tool = as_function(std::move(tool));
  }

  if (const Value* field = row.take("chat_template_kwargs"); field != nullptr && !is_empty(*field)) {
    const Value variables = unpacked(*field, "chat_template_kwargs");
    const auto* members = variables.as<Value::Object>();
    if (members == nullptr) {
      throw InputError(R"("chat_template_kwargs" is )", variables.describe_type(), "; make it an object");
    }
    std::ranges::copy_if(*members, std::back_inserter(conversation.variables),
                         [](const Fields::Member& member) { return !member.second.is_null(); });
  }
  if (const Value* documents = row.take("documents"); documents != nullptr && !is_empty(*documents)) {
    conversation.variables.emplace_back("documents", *documents);
  }
  return conversation;
}

void add_system_prompt(const std::string& prompt, Conversation& conversation) {
  std::vector<Turn>& turns = conversation.turns;
  const auto is_system = [](const Turn& turn) { return turn.role == kSystem || turn.role == "developer"; };
  if (!prompt.empty() && std::ranges::none_of(turns, is_system)) turns.insert(turns.begin(), {kSystem, prompt});
}

}  // namespace ckpt::data
