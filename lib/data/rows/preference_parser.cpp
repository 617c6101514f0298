#include "data/rows/preference_parser.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "data/chat/markers.h"
#include "data/readers/json_value.h"
#include "data/rows/row_forms.h"
#include "data/rows/shared_prompt.h"
#include "data/rows/turns.h"

namespace ckpt::data {

/// A prompt or an answer as its field holds it: a text, or turns.
struct PreferenceParser::Part {
  std::string field;
  std::string text = {};
  std::vector<Turn> turns = {};
  bool is_composed = false;  ///< As in PairRow.
  bool is_share_gpt = false;

  bool is_text() const { return turns.empty(); }

  /// Of an answer: whether it has the prompt's turns too.
  bool is_whole_conversation() const { return !is_text() && turns.front().role != kAssistant; }

  /// Of a prompt: whether the conversation has all that it says.
  bool is_repeated_in(std::span<const Turn> conversation) const;
};

struct PreferenceParser::Preference {
  Part chosen, rejected;
  std::optional<Part> prompt = std::nullopt;  ///< Nothing if it is implicit.

  bool has_whole_conversations() const { return chosen.is_whole_conversation() || rejected.is_whole_conversation(); }
  bool has_turns() const { return !chosen.is_text() || !rejected.is_text() || (prompt && !prompt->is_text()); }
};

namespace {

/// Names that files give a prompt, and to which no form gives a meaning.
constexpr std::array kLikelyPromptFields{"question", "query", "problem"};

bool has_user_turn(std::span<const Turn> turns, std::string_view text) {
  return std::ranges::any_of(
      turns, [&](const Turn& turn) { return turn.role == kUser && trimmed(turn.content) == trimmed(text); });
}

/// Whether a cell is one turn in JSON, or turns as Python prints them. Neither may pass for an answer's text.
bool spells_turns(const Value::Cell& cell) {
  std::string_view text = cell.text;
  if (text.starts_with("[{'") || text.starts_with("{'")) {
    const auto has = [&](std::string_view key) { return text.find(key) != std::string_view::npos; };
    return (has("'role':") && has("'content':")) || (has("'from':") && has("'value':"));
  }
  const std::optional<Value> turn = text.starts_with('{') ? try_parse_json(text) : std::nullopt;
  return turn && holds_turns(*turn) && (turn->member("content") != nullptr || turn->member("value") != nullptr);
}

[[noreturn]] void refuse_without_prompt(const Fields& fields) {
  throw InputError(R"(the row has no prompt, and "chosen" and "rejected" do not start with one (its fields: )",
                   fields.names(), R"(); add a "prompt", or name its field in data.source_field)");
}

Remark unused_prompt(const std::string& field) {
  return {concat("have ", in_quotes(field), ", which is not used, and differs from the turns that are"),
          concat("make them agree, or list ", in_quotes(field), " in data.ignore_fields")};
}

void note_if_empty(const std::string& field, std::string_view answer, Remarks& remarks) {
  if (!trimmed(answer).empty()) return;
  remarks.push_back({concat("have an empty ", in_quotes(field), " answer"), "fill it in, or remove the row"});
}

void check_answer(const std::string& field, std::span<const Turn> answer, Remarks& remarks) {
  if (answer.front().role != kAssistant) {
    throw InputError(in_quotes(field), " has a turn of the role \"", answer.front().role,
                     "\" where its answer should start; give both answers the same turns before them, and start each ",
                     "with an assistant's turn");
  }
  for (const Turn& turn : answer) {
    if (turn.role != kAssistant) {
      remarks.push_back({"have a turn within an answer that is not the assistant's, and is scored too, as in TRL",
                         "to score only the assistant's text, end both answers before that turn"});
    } else if (!turn.is_learnt) {
      throw InputError("a turn of the answer in ", in_quotes(field),
                       " has a weight of 0, but an answer is scored whole; remove the weight, or the turn");
    }
  }
  if (answer.size() == 1 && answer.front().tool_calls.empty()) note_if_empty(field, answer.front().content, remarks);
}

}  // namespace

bool PreferenceParser::Part::is_repeated_in(std::span<const Turn> conversation) const {
  return is_text() ? trimmed(text).empty() || has_user_turn(conversation, text)
                   : starts_with_turns(conversation, turns);
}

PreferenceParser::PreferenceParser(const DataSettings& settings, bool is_encoder_decoder, bool has_chat_template)
    : settings_(settings), is_encoder_decoder_(is_encoder_decoder), has_chat_template_(has_chat_template) {
  const auto refuse_if = [](bool is_set, const char* config_key) {
    if (!is_set) return;
    throw InputError(config_key,
                     R"( is set, but train.objective "dpo" learns from each row's "chosen" and "rejected"; )",
                     "remove it");
  };
  const DataSettings defaults;
  refuse_if(settings.target_field != defaults.target_field, "data.target_field");
  refuse_if(!settings.target_template.empty(), "data.target_template");
  refuse_if(settings.text_field != defaults.text_field, "data.text_field");
  if (!settings.source_template.empty()) {
    source_template_.emplace(settings.source_template, "data.source_template", settings.context.date);
  }
}

ParsedRow PreferenceParser::parse(Fields& fields) const {
  ParsedRow parsed;
  Preference row{take_answer(fields, "chosen", parsed.remarks), take_answer(fields, "rejected", parsed.remarks)};
  row.prompt = take_prompt(fields, row.has_whole_conversations(), parsed);
  const bool is_chat = settings_.pairs_as_chat || (parsed.form == Form::kAlpaca && has_chat_template_);
  if (row.has_turns() || (row.prompt && is_chat)) {
    add_conversations(std::move(row), fields, parsed);
  } else if (row.prompt) {
    add_pairs(*row.prompt, row, parsed);
  } else {
    add_whole_texts(row, fields, parsed);
  }
  return parsed;
}

/// Whether the config names it as the prompt's field, in place of the default.
bool PreferenceParser::is_named(const std::string& field) const {
  static const DataSettings defaults;
  return (field == settings_.source_field && field != defaults.source_field) ||
         (field == settings_.messages_field && field != defaults.messages_field);
}

bool PreferenceParser::is_for_turns(const std::string& field) const {
  return field == settings_.messages_field || field == "conversations";
}

bool PreferenceParser::has_turns(const Fields& fields, const std::string& name) const {
  const Value* value = fields.find(name);
  if (value == nullptr) return false;
  if (is_for_turns(name)) return true;
  const auto* cell = value->as<Value::Cell>();
  if (cell == nullptr) return value->as<Value::List>() != nullptr || holds_turns(*value);
  // A cell that the config names is text, whatever it spells.
  return !is_named(name) && (holds_turns(*value) || spells_turns(*cell));
}

PreferenceParser::Part PreferenceParser::take_part(Fields& fields, const std::string& name, Remarks& remarks) const {
  if (!has_turns(fields, name)) return {name, fields.take_text(name)};
  const Value value = unpacked(*fields.take(name), name);
  const Value::List messages = value.as<Value::List>() != nullptr ? *value.as<Value::List>() : Value::List{value};
  if (messages.empty()) throw InputError(in_quotes(name), " is an empty list; give it a turn, or remove the row");
  // A name that the row has itself is ignored there alone, and not in its turns.
  std::vector<std::string> ignored = settings_.ignore_fields;
  std::erase_if(ignored, [&](const std::string& each) { return fields.has_ignored(each); });
  return {.field = name, .turns = read_turns(messages, name, ignored, remarks), .is_share_gpt = is_share_gpt(messages)};
}

PreferenceParser::Part PreferenceParser::take_answer(Fields& fields, const std::string& name, Remarks& remarks) const {
  if (fields.has_column(name)) return take_part(fields, name, remarks);
  throw InputError("the row has no value for ", in_quotes(name), " (its fields: ", fields.names(),
                   R"(); give every row a "chosen" and a "rejected" answer, or set train.objective to "sft")");
}

/// What the config names comes first, and then turns, which can say more than a text.
std::optional<std::string> PreferenceParser::prompt_field(const Fields& fields, bool has_whole_conversations) const {
  std::vector<std::string> names;
  for (const std::string& name : {settings_.source_field, settings_.messages_field}) {
    if (is_named(name) && fields.has_column(name)) names.push_back(name);
  }
  if (names.empty()) {
    if (has_turns(fields, "prompt")) return "prompt";
    names = {settings_.messages_field, "conversations", "prompt", "instruction"};
    // Published preferences often tag each row with the "source" that it came from.
    if (!has_whole_conversations) names.push_back(settings_.source_field);
  }
  auto name = std::ranges::find_if(names, [&](const std::string& each) { return fields.find(each) != nullptr; });
  // What is left of a table's row may be an empty cell, which is an empty text.
  const auto is_text_column = [&](const std::string& each) { return !is_for_turns(each) && fields.has_column(each); };
  if (name == names.end()) name = std::ranges::find_if(names, is_text_column);
  return name != names.end() ? std::optional(*name) : std::nullopt;
}

/// Also sets the form, by which the fields beside the prompt have their meaning.
std::optional<PreferenceParser::Part> PreferenceParser::take_prompt(Fields& fields, bool has_whole_conversations,
                                                                    ParsedRow& parsed) const {
  if (source_template_) {
    if (has_whole_conversations) {
      throw InputError("data.source_template is set, but the answers are whole conversations, which have their ",
                       "prompt already; remove it");
    }
    parsed.form = Form::kPair;
    return Part{.field = "", .text = source_template_->render(fields), .is_composed = true};
  }
  parsed.form = Form::kPromptCompletion;
  const std::optional<std::string> name = prompt_field(fields, has_whole_conversations);
  if (!name) return std::nullopt;
  Part prompt = take_part(fields, *name, parsed.remarks);
  if (*name == "prompt") return prompt;
  parsed.form = !prompt.is_text() ? Form::kConversation : *name == settings_.source_field ? Form::kPair : Form::kAlpaca;
  if (*name == "instruction" && prompt.is_text()) {
    PairRow joined = with_input(std::move(prompt.text), fields);
    prompt.text = std::move(joined.source);
    prompt.is_composed = joined.is_composed;
  }
  return prompt;
}

void PreferenceParser::add_whole_texts(const Preference& row, const Fields& fields, ParsedRow& parsed) const {
  if (is_named(settings_.source_field)) refuse_missing(fields, settings_.source_field, "data.source_field");
  const size_t length = shared_prompt_bytes(row.chosen.text, row.rejected.text);
  if (length == 0) refuse_without_prompt(fields);
  // What two texts share may end anywhere, so it is neither a source to encode nor a user's turn.
  if (is_encoder_decoder_ || settings_.pairs_as_chat) {
    throw InputError("the row has no prompt of its own (its fields: ", fields.names(), "), which ",
                     is_encoder_decoder_ ? "an encoder-decoder model" : "data.pairs_as_chat",
                     R"( needs; move it from the answers into a "prompt", or name its field in data.source_field)");
  }
  for (const char* name : kLikelyPromptFields) {
    if (fields.find(name) == nullptr) continue;
    parsed.remarks.push_back({concat("have \"", name, "\", which looks like the prompt, but is not used"),
                              "name it in data.source_field, or list it in data.ignore_fields"});
  }
  parsed.has_source = true;
  for (const Part* whole : {&row.chosen, &row.rejected}) {
    parsed.rows.emplace_back(PairRow{.source = whole->text.substr(0, length),
                                     .target = whole->text.substr(length),
                                     .is_one_text = true,
                                     .was_split = true});
  }
}

void PreferenceParser::add_pairs(const Part& prompt, const Preference& row, ParsedRow& parsed) {
  const bool is_one_text = parsed.form == Form::kPromptCompletion;
  const auto repeats_prompt = [&](const Part& answer) {
    return !prompt.text.empty() && answer.text.size() > prompt.text.size() && answer.text.starts_with(prompt.text);
  };
  if (is_one_text && repeats_prompt(row.chosen) && repeats_prompt(row.rejected)) {
    parsed.remarks.push_back({"start both answers with the text of their prompt, and so have it twice",
                              R"(if the answers are whole texts, list "prompt" in data.ignore_fields)"});
  }
  parsed.has_source = true;
  for (const Part* answer : {&row.chosen, &row.rejected}) {
    note_if_empty(answer->field, answer->text, parsed.remarks);
    parsed.rows.emplace_back(PairRow{prompt.text, answer->text, is_one_text, prompt.is_composed});
  }
}

void PreferenceParser::add_conversations(Preference row, Fields& fields, ParsedRow& parsed) const {
  if (is_encoder_decoder_) {
    throw InputError("the row has turns, but an encoder-decoder model takes no conversations; give the prompt, ",
                     R"("chosen" and "rejected" as texts)");
  }
  const bool are_whole = row.has_whole_conversations();
  const std::array answers{&row.chosen, &row.rejected};
  for (Part* answer : answers) {
    if (answer->is_text()) answer->turns.push_back({.role = kAssistant, .content = answer->text, .is_learnt = true});
  }
  std::vector<Turn> before;
  if (row.prompt) {
    before = are_whole ? turns_before_conversations(*row.prompt, row.chosen, parsed.remarks)
                       : turns_before_answers(*row.prompt, row.chosen, fields, parsed);
  }
  for (Part* answer : answers) answer->turns.insert(answer->turns.begin(), before.begin(), before.end());
  const bool is_explicit = row.prompt && !are_whole;
  const size_t prompt_turns = is_explicit ? before.size() : shared_prompt_turns(row.chosen.turns, row.rejected.turns);
  if (prompt_turns == 0 && !are_whole) refuse_without_prompt(fields);
  if (prompt_turns == 0) {
    throw InputError(R"("chosen" and "rejected" have no prompt in common before their answers; )",
                     "start both with the same turns, and end each with an assistant's turn");
  }
  check_other_prompts(row, fields, parsed.remarks);

  const bool has_bare_tools =
      parsed.form == Form::kAlpaca || row.chosen.is_share_gpt || (row.prompt && row.prompt->is_share_gpt);
  for (Part* answer : answers) {
    const std::span turns(answer->turns);
    check_answer(answer->field, turns.subspan(prompt_turns), parsed.remarks);
    for (Turn& turn : turns.first(prompt_turns)) turn.is_learnt = false;
    Conversation conversation = read_conversation(std::move(answer->turns), fields, has_bare_tools);
    add_system_prompt(settings_.system_prompt, conversation);
    parsed.rows.emplace_back(std::move(conversation));
  }
}

std::vector<Turn> PreferenceParser::turns_before_answers(const Part& prompt, const Part& chosen, Fields& fields,
                                                         ParsedRow& parsed) const {
  if (prompt.is_text()) {
    parsed.has_source = true;
    std::vector<Turn> turns = read_history(fields.take_list("history"));
    turns.push_back({kUser, settings_.source_prefix + prompt.text});
    return turns;
  }
  std::vector<Turn> turns = prompt.turns;
  // A conversation that also serves for supervised training ends in the chosen answer.
  const size_t answer = chosen.turns.size();
  if (parsed.form == Form::kConversation && turns.size() > answer &&
      starts_with_turns(std::span(turns).last(answer), chosen.turns)) {
    turns.resize(turns.size() - answer);
  }
  if (turns.back().role == kAssistant) {
    parsed.remarks.push_back({"have a prompt that ends in an assistant's turn, which both answers then follow",
                              "remove that turn from the prompt"});
  }
  return turns;
}

/// A prompt beside whole conversations mostly repeats their start. Turns that do not, such as a system turn, go first.
std::vector<Turn> PreferenceParser::turns_before_conversations(const Part& prompt, const Part& chosen,
                                                               Remarks& remarks) {
  if (prompt.is_repeated_in(chosen.turns)) return {};
  const auto is_repeated = [&](const Turn& turn) {
    return turn.role == kUser && has_user_turn(chosen.turns, turn.content);
  };
  if (!prompt.is_text() && std::ranges::none_of(prompt.turns, is_repeated)) return prompt.turns;
  remarks.push_back(unused_prompt(prompt.field));
  return {};
}

/// A row may hold its prompt in several fields. Unless the config says which one counts, they should agree. The chosen
/// answer has the prompt's turns by now.
void PreferenceParser::check_other_prompts(const Preference& row, Fields& fields, Remarks& remarks) const {
  if (!row.prompt || source_template_ || is_named(row.prompt->field)) return;
  for (const std::string& name : {settings_.messages_field, std::string("conversations"), std::string("prompt")}) {
    const Value* value = fields.find(name);
    if (name == row.prompt->field || value == nullptr || is_empty(*value)) continue;
    if (!take_part(fields, name, remarks).is_repeated_in(row.chosen.turns)) remarks.push_back(unused_prompt(name));
  }
}

}  // namespace ckpt::data
