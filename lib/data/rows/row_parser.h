#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "data/dataset.h"
#include "data/rows/parsed_row.h"
#include "data/rows/preference_parser.h"
#include "data/rows/row.h"
#include "data/rows/row_forms.h"
#include "data/rows/row_template.h"

namespace ckpt::data {

/// Reads what a row means from the fields of its form. Safe to share between threads.
class RowParser {
 public:
  /// InputError for a template that cannot be read. `settings` must outlive it, and `tokenizer` may be null.
  RowParser(const DataSettings& settings, const ModelInputs& model, const Tokenizer* tokenizer);

  ReaderOptions reader_options() const { return forms_.reader_options(); }

  /// `object` is what a reader gave. An InputError gives cause and remedy; the caller adds the place.
  ParsedRow parse(const Value& object) const;

 private:
  std::vector<Turn> read_turns_of(const Fields& fields, const Value::List& messages, const std::string& name,
                                  ParsedRow& parsed) const;
  void read_messages(Fields& fields, ParsedRow& parsed) const;
  void read_named_pair(Fields& fields, ParsedRow& parsed) const;
  void read_prompt_and_completion(Fields& fields, const std::string& prompt, const std::string& completion,
                                  ParsedRow& parsed) const;
  void add_pairs(const PairRow& prompt, const std::vector<std::string>& targets, bool as_chat, Fields& fields,
                 ParsedRow& parsed) const;
  void add_conversation(std::vector<Turn> turns, bool has_bare_tools, Fields& fields, ParsedRow& parsed) const;
  void note_fields(const Value::Object& members, const Fields& fields, ParsedRow& parsed) const;

  const DataSettings& settings_;
  FormChooser forms_;
  bool has_chat_template_;
  std::vector<std::string> ignored_;
  std::optional<RowTemplate> source_template_, target_template_;
  std::optional<PreferenceParser> preferences_;  ///< If every row must be a preference.
};

}  // namespace ckpt::data
