#include "data/rows/row_forms.h"

#include <algorithm>

#include "base/error.h"
#include "data/readers/json_value.h"
#include "data/rows/row_template.h"

namespace ckpt::data {
namespace {

void refuse_table_of_columns(const Value& value, const std::string& name) {
  if (value.member("0") == nullptr) return;
  throw InputError(in_quotes(name),
                   R"( holds a whole column, as pandas writes it; save with to_json(orient="records"))");
}

}  // namespace

std::vector<NamedField> named_fields(const DataSettings& settings) {
  static const DataSettings defaults;
  std::vector<NamedField> named;
  const auto add = [&](const char* config_key, std::string DataSettings::* field) {
    if (settings.*field != defaults.*field) named.push_back({config_key, settings.*field});
  };
  add("data.source_field", &DataSettings::source_field);
  add("data.target_field", &DataSettings::target_field);
  add("data.text_field", &DataSettings::text_field);
  add("data.messages_field", &DataSettings::messages_field);
  const auto add_template = [&](const char* config_key, const std::string& source) {
    if (source.empty()) return;
    const RowTemplate parsed(source, config_key, settings.context.date);
    for (const std::string& name : parsed.fields()) named.push_back({config_key, name});
  };
  add_template("data.source_template", settings.source_template);
  add_template("data.target_template", settings.target_template);
  return named;
}

std::vector<std::string> ignored_fields(const DataSettings& settings) {
  if (!settings.context.is_version_1()) return settings.ignore_fields;
  std::vector<std::string> names = known_field_names();
  for (const auto& set : published_field_sets()) names.insert(names.end(), set.begin(), set.end());
  for (const NamedField& field : named_fields(settings)) std::erase(names, field.name.substr(0, field.name.find('.')));
  return names;
}

void refuse_missing(const Fields& fields, const std::string& name, std::string_view config_key) {
  throw InputError("the row has no value for ", in_quotes(name), " (its fields: ", fields.names(),
                   "); add one, or set ", config_key);
}

std::string take_named_text(Fields& fields, const std::string& name, std::string_view config_key) {
  if (!fields.has_column(name)) refuse_missing(fields, name, config_key);
  const Value* value = fields.take(name);
  if (value == nullptr) return "";
  if (std::optional<std::string> text = as_text(*value)) return std::move(*text);
  refuse_table_of_columns(*value, name);
  throw InputError(in_quotes(name), " is ", value->describe_type(), "; make it a string, or set ", config_key,
                   " to a field that is one");
}

PairRow with_input(std::string instruction, Fields& fields) {
  const std::string input = fields.take_text("input");
  if (input.empty()) return {std::move(instruction), ""};
  return {.source = instruction.empty() ? input : instruction + "\n\n" + input, .target = "", .is_composed = true};
}

std::optional<Form> published_form_of(const Fields& fields) {
  if (fields.find("conversations") != nullptr) return Form::kConversation;
  if (fields.has_column("prompt") && fields.has_column("completion")) return Form::kPromptCompletion;
  if (fields.has_column("instruction") && fields.has_column("output")) return Form::kAlpaca;
  return std::nullopt;
}

FormChooser::FormChooser(const DataSettings& settings, bool is_encoder_decoder)
    : settings_(settings), is_encoder_decoder_(is_encoder_decoder) {
  for (const NamedField& field : named_fields(settings)) named_.push_back(field.name);
}

bool FormChooser::has_templates() const {
  return !settings_.source_template.empty() || !settings_.target_template.empty();
}

ReaderOptions FormChooser::reader_options() const {
  ReaderOptions options{{}, known_field_names(), settings_.text_field, settings_.text_unit};
  options.optional_columns.insert(options.optional_columns.end(), {"labels", "attention_mask"});
  auto& sets = options.column_sets;
  if (settings_.reads_preferences) {
    sets = {{"prompt", "chosen", "rejected"}, {"chosen", "rejected"}};
    std::ranges::copy(named_, std::back_inserter(options.optional_columns));
    options.optional_columns.insert(options.optional_columns.end(), {"source", "messages", "conversations"});
    options.header_remedy = R"(under train.objective "dpo", call the answers' columns "chosen" and "rejected")";
    return options;
  }
  if (has_templates()) {
    // A template may do without some of its fields, so any one of them also tells the header.
    std::vector<std::string> all = named_;
    if (settings_.source_template.empty()) all.push_back(settings_.source_field);
    if (settings_.target_template.empty()) all.push_back(settings_.target_field);
    std::ranges::sort(all);
    all.erase(std::ranges::unique(all).begin(), all.end());
    if (all.size() > 1) sets.push_back(all);
    for (const std::string& name : all) sets.push_back({name});
    return options;
  }
  sets = {{settings_.source_field, settings_.target_field},
          {settings_.text_field},
          {settings_.messages_field},
          {"input_ids"}};
  if (!settings_.context.is_version_1()) std::ranges::copy(published_field_sets(), std::back_inserter(sets));
  // So that a table of preferences is refused as that, and not for having no header.
  if (!settings_.context.is_version_1() && named_.empty()) sets.push_back({"chosen", "rejected"});
  return options;
}

Form FormChooser::form_of(const Fields& fields) const {
  if (has_templates()) return Form::kPair;
  if (fields.find("input_ids") != nullptr) return Form::kTokenIds;
  const bool has_target = fields.find(settings_.target_field) != nullptr;
  if (has_target && fields.has_column(settings_.source_field)) return Form::kPair;
  if (fields.find(settings_.messages_field) != nullptr) return Form::kConversation;
  // Corpora often tag their text with a "source", so that field alone does not make a row a pair.
  const bool may_be_text = !has_target && settings_.text_field != settings_.source_field;
  const std::optional<Form> published = published_form_of(fields);
  if (may_be_text && fields.find(settings_.text_field) != nullptr && !(published && is_encoder_decoder_)) {
    return Form::kText;
  }
  // What is left of a table's row may be empty cells.
  if (fields.has_column(settings_.source_field) && fields.has_column(settings_.target_field)) return Form::kPair;
  if (published && !has_half_of_named_pair(fields, *published)) return *published;
  if (!published && may_be_text && fields.has_column(settings_.text_field)) return Form::kText;
  refuse(fields);
}

/// A published form would then train on another field than the one that the config names, unless that is its own.
bool FormChooser::has_half_of_named_pair(const Fields& fields, Form published) const {
  const auto is_other = [&](const std::string& name, std::string_view own_name) {
    return name != own_name && std::ranges::count(named_, name) > 0 && fields.find(name) != nullptr;
  };
  const bool is_alpaca = published == Form::kAlpaca;
  const bool is_completion = published == Form::kPromptCompletion;
  return is_other(settings_.source_field, is_alpaca       ? "instruction"
                                          : is_completion ? "prompt"
                                                          : "conversations") ||
         is_other(settings_.target_field, is_alpaca       ? "output"
                                          : is_completion ? "completion"
                                                          : "");
}

void FormChooser::refuse(const Fields& fields) const {
  const auto has = [&](const std::string& name) { return fields.has_column(name); };
  if (named_.empty()) refuse_known_fields(fields);
  if (has(settings_.source_field)) refuse_missing(fields, settings_.target_field, "data.target_field");
  if (has(settings_.target_field)) refuse_missing(fields, settings_.source_field, "data.source_field");
  for (const std::vector<std::string>& set : published_field_sets()) {
    const bool lacks_one = set.size() > 1 && std::ranges::count_if(set, has) + 1 == std::ssize(set);
    if (named_.empty() && lacks_one) {
      refuse_missing(fields, *std::ranges::find_if_not(set, has), "data.source_field and data.target_field");
    }
  }
  refuse_missing(fields, settings_.source_field,
                 "data.source_field and data.target_field (or data.text_field, or data.messages_field; "
                 "data.source_template joins several fields)");
}

std::vector<std::string> FormChooser::named_fields_in(const Fields& fields) const {
  std::vector<std::string> found;
  std::ranges::copy_if(named_, std::back_inserter(found),
                       [&](const std::string& name) { return fields.has_column(name); });
  return found;
}

}  // namespace ckpt::data
