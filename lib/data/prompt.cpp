#include "data/prompt.h"

#include <algorithm>
#include <array>
#include <regex>

#include "base/error.h"
#include "data/rows/preference_parser.h"

namespace ckpt {
namespace {

using data::Value;

/// Those of data.source_template in the order in which it names them, or else data.source_field.
std::vector<std::string> source_fields(const DataSettings& settings) {
  const std::string& source = settings.source_template;
  if (source.empty()) return {settings.source_field};
  const data::RowTemplate parsed(source, "data.source_template", settings.context.date);
  std::vector<std::string> fields(parsed.fields().begin(), parsed.fields().end());
  // A name that is no identifier is read as row["NAME"].
  static const std::regex member(R"re(\b(?:row|json)(?:\["([^"]+)"\]|\['([^']+)'\]|\.(\w+)))re");
  for (std::sregex_iterator match(source.begin(), source.end(), member); match != std::sregex_iterator(); ++match) {
    fields.push_back(match->str(1) + match->str(2) + match->str(3));
  }
  std::ranges::stable_sort(fields, {}, [&](const std::string& field) { return source.find(field); });
  return fields;
}

/// Settings under which nothing that only concerns an answer can be refused.
DataSettings for_prompts(DataSettings settings, const ModelInputs& model, PromptForm form) {
  if (form == PromptForm::kUserTurn && model.encoder_decoder) {
    throw InputError("an encoder-decoder model takes no conversations; leave out --chat");
  }
  settings.pairs_as_chat = form == PromptForm::kUserTurn;
  settings.reads_preferences = false;
  settings.target_template.clear();
  // The target's field is emptied, so it must be none that the prompt reads.
  if (settings.source_template.find(settings.target_field) != std::string::npos) settings.target_field = "(answer)";
  for (const char* field : {"chosen", "rejected", "label", "weight"}) {
    const bool is_read = settings.source_template.find(field) != std::string::npos || settings.source_field == field ||
                         settings.target_field == field;
    if (!is_read) settings.ignore_fields.emplace_back(field);
  }
  return settings;
}

/// The field in which the row's form has its answer; empty for a form that has none apart.
std::string answer_field(const data::Fields& row, const DataSettings& settings) {
  const bool has_source = row.has_column(settings.source_field);
  const bool is_named = settings.source_field != DataSettings().source_field;
  if (!settings.source_template.empty() || (has_source && (is_named || row.has_column(settings.target_field)))) {
    return settings.target_field;
  }
  if (row.find(settings.messages_field) != nullptr || row.find("conversations") != nullptr) return "";
  if (row.has_column("prompt")) return "completion";
  if (row.has_column("instruction")) return "output";
  return has_source && !row.has_column(settings.text_field) ? settings.target_field : "";
}

/// Whether it is a preference whose prompt has no field, and is what both answers start with.
bool has_implicit_prompt(const data::Fields& row, const DataSettings& settings) {
  const std::array<std::string, 5> others{settings.messages_field, "conversations", settings.text_field, "input_ids",
                                          settings.source_field};
  return row.has_column("chosen") && row.has_column("rejected") && answer_field(row, settings).empty() &&
         std::ranges::none_of(others, [&](const std::string& name) { return row.find(name) != nullptr; });
}

data::Row implicit_prompt(data::Fields row, DataSettings settings, const ModelInputs& model) {
  const DataSettings defaults;
  settings.target_field = defaults.target_field;
  settings.text_field = defaults.text_field;
  settings.pairs_as_chat = false;
  const data::PreferenceParser parser(settings, model.encoder_decoder, /*has_chat_template=*/false);
  data::Row chosen = std::move(parser.parse(row).rows.front());
  if (auto* conversation = std::get_if<data::Conversation>(&chosen)) {
    std::vector<data::Turn>& turns = conversation->turns;
    turns.erase(std::ranges::find_if(turns, &data::Turn::is_learnt), turns.end());
  } else {
    std::get<data::PairRow>(chosen).target.clear();
  }
  return chosen;
}

}  // namespace

PromptAndReference split_example(const Example& example, const ModelInputs& model) {
  const auto [inputs, labels] = example;
  if (model.encoder_decoder) {
    PromptAndReference split{{inputs.begin(), inputs.end()}, {}};
    std::ranges::remove_copy(labels, std::back_inserter(split.reference), kIgnoredLabel);
    return split;
  }
  // The first label is never scored, so the prompt has at least one token.
  size_t end = labels.size();
  while (end > 1 && labels[end - 1] == kIgnoredLabel) --end;
  size_t begin = end;
  while (begin > 1 && labels[begin - 1] != kIgnoredLabel) --begin;
  return {{inputs.begin(), inputs.begin() + begin}, {labels.begin() + begin, labels.begin() + end}};
}

PromptEncoder::PromptEncoder(const DataSettings& settings, const ModelInputs& model, const Tokenizer& tokenizer,
                             PromptForm form)
    : settings_(for_prompts(settings, model, form)),
      model_(model),
      form_(form),
      parser_(settings_, model, &tokenizer),
      encoder_(settings_, model, &tokenizer),
      source_fields_(source_fields(settings_)) {}

data::Row PromptEncoder::parse(const std::string& text) const {
  for (const std::string& field : source_fields_) {
    try {
      return parse(Value{Value::Object{{field, Value{text}}}});
    } catch (const InputError&) {
      if (settings_.source_template.empty()) throw;
    }
  }
  throw InputError("the model's prompts are made of several fields by data.source_template; give rows that have them ",
                   "in a .jsonl file, or write whole prompts and add --set data.source_template=null");
}

data::Row PromptEncoder::parse(const Value& fields) const {
  Value::Object members = *fields.as<Value::Object>();
  if (const data::Fields all(members, {}); has_implicit_prompt(all, settings_)) {
    return implicit_prompt(all, settings_, model_);
  }
  if (const std::string answer = answer_field({members, settings_.ignore_fields}, settings_); !answer.empty()) {
    // Beside a published form, a text is the whole example, answer and all.
    const bool drops_text = answer != settings_.target_field;
    std::erase_if(members, [&](const auto& member) {
      return member.first == answer || (drops_text && member.first == settings_.text_field);
    });
    members.emplace_back(answer, Value{std::string()});
  }
  data::Row row = std::move(parser_.parse(Value{std::move(members)}).rows.front());
  if (auto* pair = std::get_if<data::PairRow>(&row)) {
    pair->is_one_text = form_ == PromptForm::kJoinedSource;
  } else if (auto* conversation = std::get_if<data::Conversation>(&row)) {
    std::vector<data::Turn>& turns = conversation->turns;
    if (!turns.empty() && turns.back().role == data::kAssistant) turns.pop_back();
    if (turns.empty()) throw InputError("the conversation has no turn to answer; add one, or remove the row");
  } else if (auto* tokens = std::get_if<data::TokenRow>(&row); tokens != nullptr && !model_.encoder_decoder) {
    if (tokens->labels && std::ranges::count(*tokens->labels, kIgnoredLabel) > 0) {
      data::Remarks of_no_use;
      const data::EncodedRow whole = encoder_.encode(row, of_no_use).front();
      const std::vector<int32_t> prompt = split_example({whole.input_ids, whole.labels}, model_).prompt;
      tokens->input_ids.assign(prompt.begin(), prompt.end());
    }
  }
  return row;
}

EncodedPrompt PromptEncoder::encode(const data::Row& row) const {
  data::EncodedRow encoded = encoder_.encode_prompt(row);
  if (encoded.input_ids.empty())
    throw InputError("the prompt is empty, and the model has no start token; write some text");
  if (encoded.lost.everything) throw InputError("the markers around the prompt fill data.max_length; raise that");
  EncodedPrompt prompt{std::move(encoded.input_ids), encoded.lost.any(),
                       std::holds_alternative<data::Conversation>(row)};
  if (const auto* pair = std::get_if<data::PairRow>(&row)) prompt.text = pair->source;
  if (const auto* text = std::get_if<data::TextRow>(&row)) prompt.text = text->text;
  if (const auto* conversation = std::get_if<data::Conversation>(&row))
    prompt.text = conversation->turns.back().content;
  return prompt;
}

data::ReaderOptions PromptEncoder::reader_options() const {
  data::ReaderOptions options = parser_.reader_options();
  for (const std::string& name : source_fields_) options.column_sets.push_back({name});
  for (const char* name : {"prompt", "instruction"}) options.column_sets.push_back({name});
  options.column_sets.push_back({"chosen", "rejected"});
  return options;
}

}  // namespace ckpt
