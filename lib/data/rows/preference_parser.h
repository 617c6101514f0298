#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "data/rows/parsed_row.h"
#include "data/rows/row_template.h"

namespace ckpt::data {

/// Reads a prompt in any form, with a "chosen" and a "rejected" answer, as two pairs or two conversations. In a
/// conversation, only turns of the answer are learnt. Safe to share between threads.
class PreferenceParser {
 public:
  /// InputError for a key that cannot apply to preferences. `settings` must outlive it.
  PreferenceParser(const DataSettings& settings, bool is_encoder_decoder, bool has_chat_template);

  /// Fields that it does not take are for the caller to judge. An InputError gives cause and remedy; the caller adds
  /// the place.
  ParsedRow parse(Fields& fields) const;

 private:
  struct Part;
  struct Preference;

  bool is_named(const std::string& field) const;
  bool is_for_turns(const std::string& field) const;
  bool has_turns(const Fields& fields, const std::string& name) const;
  Part take_part(Fields& fields, const std::string& name, Remarks& remarks) const;
  Part take_answer(Fields& fields, const std::string& name, Remarks& remarks) const;
  std::optional<std::string> prompt_field(const Fields& fields, bool has_whole_conversations) const;
  std::optional<Part> take_prompt(Fields& fields, bool has_whole_conversations, ParsedRow& parsed) const;

  void add_whole_texts(const Preference& row, const Fields& fields, ParsedRow& parsed) const;
  static void add_pairs(const Part& prompt, const Preference& row, ParsedRow& parsed);
  void add_conversations(Preference row, Fields& fields, ParsedRow& parsed) const;
  std::vector<Turn> turns_before_answers(const Part& prompt, const Part& chosen, Fields& fields,
                                         ParsedRow& parsed) const;
  static std::vector<Turn> turns_before_conversations(const Part& prompt, const Part& chosen, Remarks& remarks);
  void check_other_prompts(const Preference& row, Fields& fields, Remarks& remarks) const;

  const DataSettings& settings_;
  bool is_encoder_decoder_;
  bool has_chat_template_;
  std::optional<RowTemplate> source_template_;
};

}  // namespace ckpt::data
