#pragma once

#include <span>
#include <string>

#include "data/chat/conversation.h"
#include "data/remark.h"
#include "data/rows/fields.h"

/// Reads conversations as Transformers, OpenAI, ShareGPT and LLaMA-Factory write them. An InputError gives cause and
/// remedy; the caller adds the place.
namespace ckpt::data {

/// Whether it is a turn, a list that starts with one, or a cell with such a list in JSON.
bool holds_turns(const Value& value);

/// Whether the turns have ShareGPT's "from" and "value".
bool is_share_gpt(const Value::List& messages);

/// `name` is the field that holds the list. Every assistant's turn is learnt unless its weight says otherwise.
std::vector<Turn> read_turns(const Value::List& messages, std::string_view name, std::span<const std::string> ignored,
                             Remarks& remarks);

/// Alpaca's "history": a list of [prompt, answer].
std::vector<Turn> read_history(const Value::List& exchanges);

/// Takes from the row what stands beside its turns: "system", "tools" and variables for the template.
/// `has_bare_tools`: the file's convention leaves the {"type": "function", "function": ...} around a tool out.
Conversation read_conversation(std::vector<Turn> turns, Fields& row, bool has_bare_tools);

/// Starts the conversation with a system turn, unless it has one or the prompt is empty.
void add_system_prompt(const std::string& prompt, Conversation& conversation);

}  // namespace ckpt::data
