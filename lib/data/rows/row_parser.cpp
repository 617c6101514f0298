#include "data/rows/row_parser.h"

#include <algorithm>

#include "base/error.h"
#include "data/chat/chat_writer.h"
#include "data/readers/json_value.h"
#include "data/rows/token_rows.h"
#include "data/rows/turns.h"

namespace ckpt::data {
namespace {

/// chatml alone does not count, since it is also what "auto" falls back to.
bool has_chat_template(const DataSettings& settings, const Tokenizer* tokenizer) {
  return resolve_chat_format(settings.chat_format, tokenizer).style != ChatStyle::kChatMl ||
         resolve_chat_format({}, tokenizer).style != ChatStyle::kChatMl;
}

/// One text, or a list of references.
std::vector<std::string> take_targets(Fields& fields, const std::string& name) {
  const Value* value = fields.take(name);
  const auto* references = value != nullptr ? value->as<Value::List>() : nullptr;
  if (references == nullptr) return {take_named_text(fields, name, "data.target_field")};
  if (references->empty()) throw InputError(in_quotes(name), " is an empty list; give it a text, or remove the row");
  std::vector<std::string> targets;
  for (const Value& reference : *references) targets.push_back(text_of(reference, concat(name, '.', targets.size())));
  return targets;
}

/// A preference row that also has its chosen answer as the one to learn is an ordinary example, so its other answers
/// need no objective. `answer` is that which the row teaches.
void excuse_preference_fields(const std::string& answer, Fields& fields) {
  const Value* chosen = fields.find("chosen");
  if (chosen == nullptr) return;
  if (const auto* turns = chosen->as<Value::List>(); turns != nullptr && !turns->empty()) chosen = &turns->back();
  for (const char* name : {"content", "value"}) {
    if (const Value* content = chosen->member(name)) chosen = content;
  }
  if (as_text(*chosen) != answer) return;
  fields.take("chosen");
  fields.take("rejected");
}

}  // namespace

RowParser::RowParser(const DataSettings& settings, const ModelInputs& model, const Tokenizer* tokenizer)
    : settings_(settings),
      forms_(settings, model.encoder_decoder),
      has_chat_template_(!model.encoder_decoder && has_chat_template(settings, tokenizer)),
      ignored_(ignored_fields(settings)) {
  if (settings.pairs_as_chat && model.encoder_decoder) {
    throw InputError("data.pairs_as_chat is set, but an encoder-decoder model takes no conversations; remove it");
  }
  if (settings.reads_preferences) {
    preferences_.emplace(settings, model.encoder_decoder, has_chat_template_);
    return;
  }
  const std::string& date = settings.context.date;
  if (!settings.source_template.empty()) {
    source_template_.emplace(settings.source_template, "data.source_template", date);
  }
  if (!settings.target_template.empty()) {
    target_template_.emplace(settings.target_template, "data.target_template", date);
  }
}

ParsedRow RowParser::parse(const Value& object) const {
  const Value::Object& members = *object.as<Value::Object>();
  if (members.empty()) throw InputError("the row is empty; remove the line");
  Fields fields(members, ignored_);
  if (preferences_) {
    ParsedRow parsed = preferences_->parse(fields);
    note_fields(members, fields, parsed);
    return parsed;
  }
  ParsedRow parsed;
  switch (parsed.form = forms_.form_of(fields)) {
    case Form::kTokenIds:
      parsed.rows.emplace_back(read_token_row(fields));
      break;
    case Form::kPair:
      read_named_pair(fields, parsed);
      break;
    case Form::kConversation:
      read_messages(fields, parsed);
      break;
    case Form::kText:
      parsed.rows.emplace_back(TextRow{take_named_text(fields, settings_.text_field, "data.text_field")});
      if (const std::optional<Form> other = published_form_of(fields)) {
        parsed.remarks.push_back(
            {concat("are read as plain text, though they also have the fields of ", name_of(*other)),
             concat("to learn only the answers, list ", in_quotes(settings_.text_field), " in data.ignore_fields; ",
                    "to keep the text, list those fields there")});
      }
      break;
    case Form::kPromptCompletion:
      read_prompt_and_completion(fields, "prompt", "completion", parsed);
      break;
    case Form::kAlpaca:
      add_pairs(with_input(take_named_text(fields, "instruction", "data.source_field"), fields),
                take_targets(fields, "output"), has_chat_template_ || settings_.pairs_as_chat, fields, parsed);
      break;
  }
  note_fields(members, fields, parsed);
  return parsed;
}

/// A name that the row has itself is ignored there alone: listing a row's "weight" must not switch its turns' off.
std::vector<Turn> RowParser::read_turns_of(const Fields& fields, const Value::List& messages, const std::string& name,
                                           ParsedRow& parsed) const {
  std::vector<std::string> ignored = ignored_;
  if (!settings_.context.is_version_1()) {
    std::erase_if(ignored, [&](const std::string& each) { return fields.has_ignored(each); });
  }
  return read_turns(messages, name, ignored, parsed.remarks);
}

void RowParser::read_messages(Fields& fields, ParsedRow& parsed) const {
  const std::string name =
      fields.find(settings_.messages_field) != nullptr ? settings_.messages_field : "conversations";
  const Value& field = *fields.take(name);
  const auto* text = field.as<std::string>();
  const bool is_json = field.as<Value::Cell>() != nullptr || (text != nullptr && text->starts_with('['));
  const Value from_text = is_json ? unpacked(field, name) : Value();
  const Value& list = is_json ? from_text : field;
  const auto* messages = list.as<Value::List>();
  if (messages == nullptr) {
    throw InputError(in_quotes(name), " is ", list.describe_type(),
                     R"(; make it a list of {"role", "content"}, or set data.messages_field to a field that is one)");
  }
  add_conversation(read_turns_of(fields, *messages, name, parsed), is_share_gpt(*messages), fields, parsed);
}

void RowParser::read_named_pair(Fields& fields, ParsedRow& parsed) const {
  const std::string& source_field = settings_.source_field;
  const std::string& target_field = settings_.target_field;
  // A cell that the config names is text, whatever it spells.
  const auto has_turns = [&](const std::string& name) {
    const Value* value = fields.find(name);
    return value != nullptr && value->as<Value::Cell>() == nullptr && holds_turns(*value);
  };
  // The names are TRL's, so the fields beside them have its meaning.
  if (fields.has_column("prompt") && fields.has_column("completion") &&
      (target_template_ || target_field == "completion")) {
    parsed.form = Form::kPromptCompletion;
  }
  if (!source_template_ && !target_template_ && (has_turns(source_field) || has_turns(target_field))) {
    parsed.form = Form::kPromptCompletion;
    read_prompt_and_completion(fields, source_field, target_field, parsed);
    return;
  }
  PairRow prompt;
  if (source_template_) {
    prompt = {.source = source_template_->render(fields), .target = "", .is_composed = true};
  } else {
    prompt.source = take_named_text(fields, source_field, "data.source_field");
    if (source_field == "instruction" && target_field != "input") prompt = with_input(prompt.source, fields);
  }
  add_pairs(prompt,
            target_template_ ? std::vector{target_template_->render(fields)} : take_targets(fields, target_field),
            settings_.pairs_as_chat, fields, parsed);
}

void RowParser::read_prompt_and_completion(Fields& fields, const std::string& prompt, const std::string& completion,
                                           ParsedRow& parsed) const {
  const auto has_turns = [&](const std::string& name) {
    return fields.find(name) != nullptr && holds_turns(*fields.find(name));
  };
  if (!has_turns(prompt) && !has_turns(completion)) {
    add_pairs({.source = fields.take_text(prompt), .target = "", .is_one_text = true}, take_targets(fields, completion),
              settings_.pairs_as_chat, fields, parsed);
    return;
  }
  bool has_bare_tools = false;
  const auto take_turns = [&](const std::string& name, std::string_view role) {
    if (!has_turns(name)) {
      return std::vector<Turn>{{.role = role, .content = fields.take_text(name), .is_learnt = true}};
    }
    const bool is_one_turn = fields.find(name)->as<Value::Object>() != nullptr;
    const Value::List messages = is_one_turn ? Value::List{*fields.take(name)} : fields.take_list(name);
    has_bare_tools |= is_share_gpt(messages);
    return read_turns_of(fields, messages, name, parsed);
  };
  std::vector<Turn> turns = take_turns(prompt, kUser);
  std::vector<Turn> answer = take_turns(completion, kAssistant);
  // Many files repeat a plain prompt among the turns of its answer.
  const auto repeats_prompt = [&](const Turn& turn) { return turn.role == kUser && turn.content == turns[0].content; };
  if (!has_turns(prompt) && std::ranges::any_of(answer, repeats_prompt)) turns.clear();
  for (Turn& turn : turns) turn.is_learnt = false;
  std::ranges::move(answer, std::back_inserter(turns));
  add_conversation(std::move(turns), has_bare_tools, fields, parsed);
}

void RowParser::add_pairs(const PairRow& prompt, const std::vector<std::string>& targets, bool as_chat, Fields& fields,
                          ParsedRow& parsed) const {
  parsed.has_source = true;
  for (const std::string& target : targets) {
    if (!as_chat) {
      excuse_preference_fields(target, fields);
      parsed.rows.emplace_back(PairRow{prompt.source, target, prompt.is_one_text, prompt.is_composed});
      continue;
    }
    std::vector<Turn> turns = read_history(fields.take_list("history"));
    turns.push_back({kUser, settings_.source_prefix + prompt.source});
    turns.push_back({.role = kAssistant, .content = target, .is_learnt = true});
    add_conversation(std::move(turns), /*has_bare_tools=*/parsed.form == Form::kAlpaca, fields, parsed);
  }
}

void RowParser::add_conversation(std::vector<Turn> turns, bool has_bare_tools, Fields& fields,
                                 ParsedRow& parsed) const {
  if (!turns.empty() && turns.back().role == kAssistant) excuse_preference_fields(turns.back().content, fields);
  if (!turns.empty() && turns.back().role == kUser) {
    parsed.remarks.push_back(
        {"end in a user's turn that has no answer", "add the answer as a last turn, or remove that turn"});
  } else if (std::ranges::count(turns, kUser, &Turn::role) == 0 && fields.find("prompt") != nullptr) {
    parsed.remarks.push_back({R"(have no user's turn, but a "prompt" that is not used)",
                              "name it in data.source_field, and the answer's field in data.target_field"});
  }
  Conversation conversation = read_conversation(std::move(turns), fields, has_bare_tools);
  add_system_prompt(settings_.system_prompt, conversation);
  parsed.rows.emplace_back(std::move(conversation));
}

void RowParser::note_fields(const Value::Object& members, const Fields& fields, ParsedRow& parsed) const {
  if (!preferences_) judge_unused_preference_fields(fields, parsed.form, parsed.remarks);
  judge_unused_fields(fields, parsed.form, parsed.remarks);
  for (const Fields::Member* member : fields.unused()) parsed.unused_fields.push_back(member->first);
  parsed.found_fields = forms_.named_fields_in(Fields(members, {}));
}

}  // namespace ckpt::data
