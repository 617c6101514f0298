#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/remark.h"
#include "data/rows/fields.h"

/// The forms in which rows are published, and the fields to which TRL, Axolotl, LLaMA-Factory or OpenAI's format gives
/// a meaning. A form honours a field by taking it. Whatever it leaves is judged here, so none is dropped unnoticed.
namespace ckpt::data {

enum class Form : uint8_t { kTokenIds, kPair, kConversation, kText, kPromptCompletion, kAlpaca };

/// For reports, in the plural: "conversations".
std::string_view name_of(Form form);

/// The fields that make a row one of the forms whose names are not for the config to choose.
std::vector<std::vector<std::string>> published_field_sets();

/// Every field of a row or a turn that has a meaning.
std::vector<std::string> known_field_names();

/// InputError for a field that the form left and without which the row certainly means something else; a remark for
/// one without which it probably does. The caller adds the place.
void judge_unused_fields(const Fields& row, Form form, Remarks& remarks);

/// The same for "chosen", "rejected" and their like, under an objective that learns one answer a row.
void judge_unused_preference_fields(const Fields& row, Form form, Remarks& remarks);

/// The same for a turn of a conversation.
void judge_unused_turn_fields(const Fields& turn);

/// For a row that has no form: InputError if it has a field that tells what it is, such as "chosen".
void refuse_known_fields(const Fields& row);

}  // namespace ckpt::data
