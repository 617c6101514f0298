#include "data/rows/known_fields.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"
#include "data/readers/json_value.h"

namespace ckpt::data {
namespace {

/// A set of forms, one bit each.
using Forms = unsigned;

constexpr Forms only(Form form) {
  return 1U << static_cast<unsigned>(form);
}

constexpr Forms kNone = 0;
constexpr Forms kIds = only(Form::kTokenIds);
constexpr Forms kPair = only(Form::kPair);
constexpr Forms kText = only(Form::kText);
constexpr Forms kChat = only(Form::kConversation);
constexpr Forms kCompletion = only(Form::kPromptCompletion);
constexpr Forms kAlpaca = only(Form::kAlpaca);
constexpr Forms kPublished = kChat | kCompletion | kAlpaca;  ///< Whose other fields follow a trainer's convention.

bool always(const Value& /*value*/) {
  return true;
}

bool is_false(const Value& value) {
  return as_truth(value) == false;
}

/// A class numbered 0 is no verdict.
bool is_spelt_false(const Value& value) {
  return is_false(value) && !as_text(value)->starts_with('0');
}

bool is_not_one(const Value& value) {
  return as_truth(value) != true;
}

bool has_several_items(const Value& value) {
  return value.as<Value::List>() == nullptr || value.as<Value::List>()->size() > 1;
}

bool has_item(const Value& value, bool truth, size_t from) {
  const auto* items = value.as<Value::List>();
  return items == nullptr ||
         std::any_of(items->begin() + from, items->end(), [&](const Value& item) { return as_truth(item) == truth; });
}

bool has_zero(const Value& value) {
  return has_item(value, false, 0);
}

bool has_one(const Value& value) {
  return has_item(value, true, 0);
}

bool starts_again(const Value& positions) {
  return has_item(positions, false, 1);
}

struct KnownField {
  std::string_view name;
  Forms refused_in;
  Forms doubtful_in;
  bool (*matters)(const Value&);  ///< Whether this value, which is not empty, changes anything.
  std::string_view meaning;
  std::string_view remedy;
};

constexpr std::string_view kPreference = "belongs to a preference pair, which this objective does not train on";
constexpr std::string_view kKeepChosen =
    R"(set train.objective to "dpo" to train on "chosen" against "rejected"; )"
    "to learn the chosen answers alone, name the prompt's field in data.source_field and theirs in data.target_field";
constexpr std::string_view kBadAnswer = "marks the answer as one to avoid, as for KTO, but it would be learnt";
constexpr std::string_view kRemoveRows = "remove such rows";
constexpr std::string_view kMedia = "holds media, which a text model cannot see";
constexpr std::string_view kRowWeight = "weighs the row, but all rows count alike";
constexpr std::string_view kMixture = "split the rows into files and give those weights in data.train";
constexpr std::string_view kChatOnly = "is part of a conversation, but is not used in this row";
constexpr std::string_view kAsChat = "set data.pairs_as_chat for a pair, or move it into the turns";
constexpr std::string_view kPromptPart = "looks like a part of the prompt, but is not used";
constexpr std::string_view kTemplate = "put it into the prompt with data.source_template";
constexpr std::string_view kAnswerPart = "looks like a part of the answer, but is not used";
constexpr std::string_view kIntoAnswer =
    "move it into the assistant's turn, or into the target with data.target_template";
constexpr std::string_view kPacked = "says that the row holds several texts, which would attend to each other";
constexpr std::string_view kUnpack = "give each text a row of its own, since batches are packed anyway";

constexpr auto kPreferenceFields = std::to_array<KnownField>({
    {"chosen", kPublished, kPair | kText, always, kPreference, kKeepChosen},
    {"rejected", kPublished, kPair | kText, always, kPreference, kKeepChosen},
    {"chosen_response", kPublished, kPair | kText, always, kPreference, kKeepChosen},
    {"rejected_response", kPublished, kPair | kText, always, kPreference, kKeepChosen},
    {"chosen_messages", kPublished, kPair | kText, always, kPreference, kKeepChosen},
    {"rejected_messages", kPublished, kPair | kText, always, kPreference, kKeepChosen},
    {"preferred_output", kPublished, kPair | kText, always, kPreference, kKeepChosen},
    {"non_preferred_output", kPublished, kPair | kText, always, kPreference, kKeepChosen},
});

/// Where a name stands several times, the first entry that matters to the row counts.
constexpr auto kRowFields = std::to_array<KnownField>({
    {"label", kPublished, kNone, is_spelt_false, kBadAnswer, kRemoveRows},
    {"label", kNone, kPublished, is_false, "may mark the answer as one to avoid, as for KTO", kRemoveRows},
    {"label", kNone, kText, always, "is not learnt, since the row is read as plain text",
     "to learn it, name the text in data.source_field and the label in data.target_field"},
    {"kto_tag", kPublished | kPair, kText, is_false, kBadAnswer, kRemoveRows},
    {"completions", kPublished, kPair | kText, always, "holds steps to be judged one by one, which is not trained here",
     R"(join the good steps into a "completion")"},
    {"segments", kPublished, kPair | kText, always, "holds pieces of text with labels of their own",
     R"(write them as "prompt" and "completion", or as token ids with labels)"},
    {"weight", kPublished, kPair | kText | kIds, is_not_one, kRowWeight, kMixture},
    {"sample_weight", kPublished, kPair | kText | kIds, is_not_one, kRowWeight, kMixture},
    {"loss_weight", kPublished, kPair | kText | kIds, is_not_one, kRowWeight, kMixture},
    {"image", kPublished, kPair, always, kMedia, kRemoveRows},
    {"images", kPublished, kPair, always, kMedia, kRemoveRows},
    {"video", kPublished, kPair, always, kMedia, kRemoveRows},
    {"videos", kPublished, kPair, always, kMedia, kRemoveRows},
    {"audio", kPublished, kPair, always, kMedia, kRemoveRows},
    {"audios", kPublished, kPair, always, kMedia, kRemoveRows},

    {"system", kAlpaca, kChat | kCompletion | kPair, always, kChatOnly, kAsChat},
    {"history", kAlpaca, kChat | kCompletion | kPair, always, kChatOnly, kAsChat},
    {"tools", kAlpaca, kCompletion | kPair, always, kChatOnly, kAsChat},
    {"functions", kAlpaca, kChat | kCompletion | kPair, always, kChatOnly, kAsChat},
    {"documents", kNone, kAlpaca | kCompletion | kPair, always, kChatOnly, kAsChat},
    {"chat_template_kwargs", kNone, kAlpaca | kCompletion | kPair, always, kChatOnly, kAsChat},
    {"system_prompt", kNone, kPublished | kPair, always, kPromptPart, R"(rename it "system" for a conversation)"},
    {"instruction", kNone, kPair | kCompletion, always, kPromptPart, kTemplate},
    {"input", kNone, kPair | kCompletion | kAlpaca, always, kPromptPart, kTemplate},
    {"context", kNone, kPair | kCompletion | kAlpaca, always, kPromptPart, kTemplate},
    {"reasoning_content", kNone, kPublished | kPair, always, kAnswerPart, kIntoAnswer},
    {"thinking", kNone, kPublished | kPair, always, kAnswerPart, kIntoAnswer},
    {"reasoning", kNone, kPublished | kPair, always, kAnswerPart, kIntoAnswer},

    {"seq_lengths", kIds, kNone, has_several_items, kPacked, kUnpack},
    {"position_ids", kIds, kNone, starts_again, kPacked, kUnpack},
    {"loss_mask", kIds, kNone, has_zero, "leaves tokens out of the loss, shifted or not", "write -100 in labels"},
    {"token_type_ids", kNone, kIds, has_one, "gives tokens a type, but all have type 0", "remove it"},
    {"decoder_input_ids", kNone, kIds, always, "is not used, since the labels give the decoder's input", "remove it"},
});

constexpr std::string_view kPartsOfTurn = "picks parts of the turn to learn, but a turn is learnt whole or not at all";

constexpr auto kTurnFields = std::to_array<KnownField>({
    {"train_detail", kChat, kNone, always, kPartsOfTurn, R"(give it a "weight" of 0 or 1 instead)"},
    {"training_detail", kChat, kNone, always, kPartsOfTurn, R"(give it a "weight" of 0 or 1 instead)"},
    {"refusal", kChat, kNone, always, "holds an answer that no template writes", R"(move it into "content")"},
    {"audio", kChat, kNone, always, kMedia, kRemoveRows},
    {"images", kChat, kNone, always, kMedia, kRemoveRows},
});

/// Those of token ids and of turns that are always honoured, and so need no entry above.
constexpr std::array kHonouredFields{"completion_mask", "assistant_masks", "train", "training", "loss",
                                     "function_call"};

bool equals_in_any_case(std::string_view lowercase, std::string_view name) {
  return std::ranges::equal(lowercase, name, [](char lower, unsigned char any) { return lower == std::tolower(any); });
}

void judge(const Fields& fields, std::span<const KnownField> table, Forms forms, Remarks& remarks) {
  for (const Fields::Member* member : fields.unused()) {
    const std::string& name = member->first;
    const auto field = std::ranges::find_if(table, [&](const KnownField& known) {
      return ((known.refused_in | known.doubtful_in) & forms) != 0 && equals_in_any_case(known.name, name) &&
             known.matters(member->second);
    });
    if (field == table.end()) continue;
    const std::string or_ignore = ", or list " + in_quotes(name) + " in data.ignore_fields";
    if (name != field->name) {
      remarks.push_back({concat("have ", in_quotes(name), ", which is not used, unlike \"", field->name, '"'),
                         "write it in lower case if it means the same" + or_ignore});
    } else if ((field->refused_in & forms) != 0) {
      throw InputError(in_quotes(name), ' ', field->meaning, "; ", field->remedy, or_ignore);
    } else {
      remarks.push_back(
          {concat("have ", in_quotes(name), ", which ", field->meaning), concat(field->remedy, or_ignore)});
    }
  }
}

}  // namespace

std::string_view name_of(Form form) {
  constexpr std::array kNames{"token ids", "pairs", "conversations", "text", "prompts and completions", "Alpaca rows"};
  return kNames.at(static_cast<size_t>(form));
}

std::vector<std::vector<std::string>> published_field_sets() {
  return {{"conversations"}, {"prompt", "completion"}, {"instruction", "output"}};
}

std::vector<std::string> known_field_names() {
  std::vector<std::string> names(kHonouredFields.begin(), kHonouredFields.end());
  for (const KnownField& field : kPreferenceFields) names.emplace_back(field.name);
  for (const KnownField& field : kRowFields) names.emplace_back(field.name);
  for (const KnownField& field : kTurnFields) names.emplace_back(field.name);
  return names;
}

void judge_unused_fields(const Fields& row, Form form, Remarks& remarks) {
  judge(row, kRowFields, only(form), remarks);
}

void judge_unused_preference_fields(const Fields& row, Form form, Remarks& remarks) {
  judge(row, kPreferenceFields, only(form), remarks);
}

void judge_unused_turn_fields(const Fields& turn) {
  Remarks none;
  judge(turn, kTurnFields, kChat, none);
}

void refuse_known_fields(const Fields& row) {
  Remarks of_no_use;
  judge(row, kPreferenceFields, kCompletion, of_no_use);
  judge(row, kRowFields, kCompletion, of_no_use);
}

}  // namespace ckpt::data
