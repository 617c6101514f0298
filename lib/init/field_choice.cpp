#include "init/field_choice.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "data/load_report.h"
#include "data/readers/folded_name.h"
#include "data/readers/json_value.h"
#include "data/rows/known_fields.h"

namespace ckpt::init {
namespace {

using data::in_quotes;
using Names = std::vector<std::string>;
using Kind = PairFields::Kind;

/// Any of these sources goes with any of these targets.
struct UsualNames {
  Names sources, targets;
};

const Names kLabelNames{"label", "label_text", "sentiment", "category", "class", "intent", "emotion"};

const std::vector<UsualNames> kUsualNames{
    {{"question", "query", "problem"}, {"answer", "answers.text.0", "response", "solution", "output"}},
    {{"instruction", "prompt"}, {"response", "answer", "output", "completion", "target"}},
    {{"input", "inputs", "input_text", "source_text"},
     {"output", "outputs", "response", "target", "targets", "target_text"}},
    {{"article", "document", "dialogue", "text"}, {"highlights", "summary", "abstract"}},
    {{"text"}, {"target", "translation"}},
    {{"text", "sentence", "review"}, kLabelNames},
    {{"meaning_representation", "mr"}, {"human_reference", "ref", "target"}},
    {{"src"}, {"tgt", "trg"}},
};

/// The same text under two names, or a class by its number and by its name, leaves no doubt.
const std::array<std::array<const char*, 2>, 2> kPreferredTargets{
    {{"label_text", "label"}, {"target", "human_reference"}}};

bool is_among(const Names& names, const std::string& name) {
  return std::ranges::count(names, data::folded_name(name)) > 0;
}

bool is_identifier(const std::string& column) {
  const std::string name = data::folded_name(column);
  return is_among({"id", "idx", "index", "uuid", "url", "split", "date", "timestamp"}, name) || name.ends_with("_id");
}

Names text_columns(const Columns& columns) {
  Names names;
  for (const Column& column : columns.all) {
    if (column.has_text && !is_identifier(column.name)) names.push_back(column.name);
  }
  return names;
}

Names present(const Columns& columns, const Names& usual) {
  Names found;
  for (const std::string& name : usual) {
    if (const std::optional<std::string> spelling = columns.spelling_of(name)) found.push_back(*spelling);
  }
  return found;
}

bool holds_object(const Columns& columns, const std::string& name) {
  const data::Value* value = data::Fields(columns.rows.front().members, {}).find(name);
  return value != nullptr && value->as<data::Value::Object>() != nullptr;
}

std::vector<PairFields> usual_pairs(const Columns& columns) {
  std::vector<PairFields> pairs;
  for (const UsualNames& usual : kUsualNames) {
    for (const std::string& source : present(columns, usual.sources)) {
      for (const std::string& target : present(columns, usual.targets)) {
        if (!holds_object(columns, target)) pairs.push_back({.source = source, .target = target});
      }
    }
  }
  for (const auto& [preferred, other] : kPreferredTargets) {
    if (std::ranges::count(pairs, preferred, &PairFields::target) == 0) continue;
    std::erase_if(pairs, [name = other](const PairFields& pair) { return pair.target == name; });
  }
  // Beside another prompt, "input" is the rest of that prompt.
  const auto is_from_input = [](const PairFields& pair) { return data::folded_name(pair.source) == "input"; };
  if (!std::ranges::all_of(pairs, is_from_input)) std::erase_if(pairs, is_from_input);
  return pairs;
}

/// A word for the shell, or a placeholder for a name that no terminal should be given.
std::string set_flag(const std::string& key, const std::string& name) {
  const auto is_plain = [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_' || byte == '.'; };
  if (std::ranges::all_of(name, is_plain)) return concat("--set ", key, '=', name);
  const auto is_quotable = [](unsigned char byte) { return byte >= ' ' && byte < 0x7F && byte != '\''; };
  return std::ranges::all_of(name, is_quotable) ? concat("--set '", key, '=', name, '\'')
                                                : concat("--set ", key, "=COLUMN");
}

[[noreturn]] void refuse(const Columns& columns, const std::string& doubt, const std::string& remedy) {
  const SampledRow& first = columns.rows.front();
  Names names;
  for (const Column& column : columns.all) names.push_back(column.name);
  constexpr size_t kMaxListed = 20;
  const bool has_more = names.size() > kMaxListed;
  if (has_more) names.resize(kMaxListed);
  throw InputError(first.place, ": ", doubt, " (the columns: ", data::quoted_list(names), has_more ? ", ..." : "",
                   "); ", remedy);
}

[[noreturn]] void refuse_as_ambiguous(const Columns& columns, const std::string& source, const std::string& target) {
  refuse(columns, "cannot tell which column is the prompt and which the answer",
         concat("name them, as in ", set_flag("data.source_field", source), ' ', set_flag("data.target_field", target),
                ", or join several with --set 'data.source_template={{ a }} {{ b }}'"));
}

/// Training's own refusal of preference pairs and the like. `answer` is learnt, so it has no other meaning.
void refuse_other_objectives(const Columns& columns, const std::string& answer) {
  for (const SampledRow& row : columns.rows) {
    data::Fields fields(row.members, {});
    if (is_among(kLabelNames, answer)) fields.take("label");
    try {
      data::refuse_known_fields(fields);
    } catch (const InputError& error) {
      throw InputError(row.place, ": ", error.what());
    }
  }
}

/// The two sides of {"translation": {"en": ..., "de": ...}}.
std::optional<PairFields> translation_pair(const Columns& columns) {
  if (!holds_object(columns, "translation")) return std::nullopt;
  const auto& sides = *data::Fields(columns.rows.front().members, {}).find("translation")->as<data::Value::Object>();
  if (sides.size() < 2) return std::nullopt;
  PairFields pair{.source = "translation." + sides[0].first, .target = "translation." + sides[1].first};
  if (sides.size() > 2) refuse_as_ambiguous(columns, pair.source, pair.target);
  pair.reason = "The languages are in file order; swap them for the other direction.";
  return pair;
}

/// A table with no header would lose its first row and get that row's cells as names.
void require_header(const Columns& columns, const PairFields& pair) {
  constexpr int64_t kMostSpacesInName = 4;
  const auto is_prose = [](const std::string& name) {
    return std::ranges::count(name, ' ') > kMostSpacesInName || name.ends_with('.') || name.ends_with('?');
  };
  if (!columns.is_table || (!is_prose(pair.source) && !is_prose(pair.target))) return;
  refuse(columns, "the first line looks like a row, not a header",
         concat("put a line of names above it, or if it is a header, add ", set_flag("data.source_field", pair.source),
                ' ', set_flag("data.target_field", pair.target)));
}

PairFields only_two_texts(const Columns& columns) {
  const Names texts = text_columns(columns);
  const Names labels = present(columns, kLabelNames);
  const auto is_label = [](const std::string& name) { return is_among(kLabelNames, name); };
  Names inputs = texts;
  std::erase_if(inputs, is_label);
  if (inputs.size() == 1 && labels.size() == 1) return {.source = inputs.front(), .target = labels.front()};
  if (texts.size() != 2 || !labels.empty()) {
    refuse_as_ambiguous(columns, inputs.empty() ? "COLUMN" : inputs.front(),
                        !labels.empty()    ? labels.front()
                        : texts.size() > 1 ? texts.back()
                                           : "COLUMN");
  }
  PairFields pair{.source = texts[0], .target = texts[1]};
  require_header(columns, pair);
  pair.reason = "The only two columns of text, in file order; swap them if the model should write the first.";
  return pair;
}

/// Adds the columns without which the prompt could not be answered.
PairFields with_other_parts(PairFields pair, const Columns& columns) {
  if (const Names choices = present(columns, {"choices", "options"}); !choices.empty()) {
    refuse(columns, concat(in_quotes(choices.front()), " belongs in the prompt, but it is not known how"),
           "write that in Jinja, as in --set 'data.source_template={{ question }} {{ choices | join(\", \") }}' " +
               set_flag("data.target_field", pair.target));
  }
  const bool is_instruction = data::folded_name(pair.source) == "instruction";
  for (const std::string& part : present(columns, {"instruction", "context", "passage", "input"})) {
    if (part == pair.source || part == pair.target) continue;
    (is_instruction || data::folded_name(part) == "input" ? pair.after_source : pair.before_source).push_back(part);
  }
  return pair;
}

/// The user named one side or both.
PairFields complete_pair(const Columns& columns, const DataSettings& settings, bool has_source, bool has_target) {
  PairFields pair{.source = settings.source_template.empty() ? settings.source_field : "",
                  .target = settings.target_template.empty() ? settings.target_field : ""};
  if (!has_source || !has_target) {
    std::string PairFields::* known = has_source ? &PairFields::source : &PairFields::target;
    std::string PairFields::* open = has_source ? &PairFields::target : &PairFields::source;
    Names candidates = present(columns, {pair.*open});
    for (const PairFields& usual : candidates.empty() ? usual_pairs(columns) : std::vector<PairFields>()) {
      if ((pair.*known).empty() || usual.*known == pair.*known) data::add_distinct(candidates, {&(usual.*open), 1});
    }
    if (candidates.empty()) {
      candidates = text_columns(columns);
      std::erase(candidates, pair.*known);
    }
    if (candidates.size() != 1) {
      refuse(columns, concat("cannot tell which column is the ", has_source ? "answer" : "prompt"),
             "name it, as in " + set_flag(has_source ? "data.target_field" : "data.source_field",
                                          candidates.empty() ? "COLUMN" : candidates.front()));
    }
    pair.*open = candidates.front();
  }
  if (pair.source == "instruction" && pair.target != "input" && columns.has("input")) pair.after_source = {"input"};
  return pair;
}

/// The forms that lib/data reads with no key set. They are looked for in its order.
bool has_form_without_pairs(const Columns& columns) {
  if (columns.has("input_ids")) return true;
  if (columns.has("source") && columns.has("target")) return false;
  return columns.has("messages") || columns.has("conversations");
}

std::optional<PairFields> known_pair(const Columns& columns) {
  if (columns.has("source") && columns.has("target")) return PairFields{Kind::kNamed, "source", "target"};
  if (columns.has("prompt") && columns.has("completion")) {
    return PairFields{Kind::kPromptCompletion, "prompt", "completion"};
  }
  if (!columns.has("instruction") || !columns.has("output")) return std::nullopt;
  return PairFields{Kind::kAlpaca, "instruction", "output", {}, columns.has("input") ? Names{"input"} : Names()};
}

/// A row with a "text" is read as that text, whatever published form it has besides. `field` is one of that form.
void ignore_joined_text(const Columns& columns, const std::string& field, Draft& draft) {
  if (!columns.has("text") || !columns.is_in_every_row(field)) return;
  draft.choose("data.ignore_fields", Json::array({"text"}),
               R"(With "text", a row would be learnt as plain text, and not just its answer.)");
}

/// Whether the rows are one conversation or one text each, in which case their column is named.
bool choose_single_column(const Columns& columns, bool is_encoder_decoder, Draft& draft) {
  if (std::ranges::count(columns.all, true, &Column::has_turns) == 1) {
    draft.choose("data.messages_field", std::ranges::find(columns.all, true, &Column::has_turns)->name);
    return true;
  }
  const Names texts = text_columns(columns);
  if (!present(columns, kLabelNames).empty()) return false;
  if (columns.has("text") && (!is_encoder_decoder || texts.size() < 2)) {
    if (texts.size() > 1) {
      draft.choose("data.text_field", "text",
                   "Each row is learnt as plain text. To learn one column from another, name them in source_field and "
                   "target_field.");
    }
    return true;
  }
  if (is_encoder_decoder || texts.size() != 1) return false;
  // A second column, even of numbers, is probably what the text should lead to.
  const auto is_used = [](const Column& column) { return column.is_filled && !is_identifier(column.name); };
  if (std::ranges::count_if(columns.all, is_used) > 1) return false;
  draft.choose("data.text_field", texts.front(), "The only column of text, which is learnt whole.");
  return true;
}

}  // namespace

std::optional<PairFields> choose_fields(const Columns& columns, bool is_encoder_decoder, Draft& draft) {
  if (columns.rows.empty()) return std::nullopt;
  const DataSettings settings = draft.settings().data;
  const bool has_source = draft.is_given("data.source_field") || !settings.source_template.empty();
  const bool has_target = draft.is_given("data.target_field") || !settings.target_template.empty();
  if (has_source || has_target) return complete_pair(columns, settings, has_source, has_target);
  if (draft.is_given("data.text_field") || draft.is_given("data.messages_field")) return std::nullopt;

  if (has_form_without_pairs(columns)) {
    ignore_joined_text(columns, "conversations", draft);
    return std::nullopt;
  }
  if (std::optional<PairFields> pair = known_pair(columns)) {
    if (pair->kind != Kind::kNamed && !is_encoder_decoder) ignore_joined_text(columns, pair->source, draft);
    return pair;
  }

  const std::vector<PairFields> pairs = usual_pairs(columns);
  const bool is_classification = text_columns(columns).size() == 1 && columns.has("label");
  refuse_other_objectives(columns, !pairs.empty() ? pairs.front().target : is_classification ? "label" : "");
  if (pairs.size() > 1) refuse_as_ambiguous(columns, pairs.front().source, pairs.front().target);
  if (pairs.size() == 1) return with_other_parts(pairs.front(), columns);
  std::optional<PairFields> guess = translation_pair(columns);
  if (!guess && choose_single_column(columns, is_encoder_decoder, draft)) return std::nullopt;
  if (!guess) guess = with_other_parts(only_two_texts(columns), columns);
  // The columns' order could swap the languages that the user has named.
  if (draft.is_given("data.source_language") || draft.is_given("data.target_language")) {
    refuse_as_ambiguous(columns, guess->source, guess->target);
  }
  return guess;
}

}  // namespace ckpt::init
