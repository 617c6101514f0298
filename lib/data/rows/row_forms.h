#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "data/readers/row_reader.h"
#include "data/rows/known_fields.h"
#include "data/rows/row.h"

/// Which form a row has, by the names of its fields. An InputError gives cause and remedy; the caller adds the place.
namespace ckpt::data {

/// A config key that names a field, and the name that it gives in place of the default, or that its template reads.
struct NamedField {
  std::string config_key, name;
};

std::vector<NamedField> named_fields(const DataSettings& settings);

/// Those of data.ignore_fields. A run under version 1 of the rules goes on without all that it did not know.
std::vector<std::string> ignored_fields(const DataSettings& settings);

/// ShareGPT's, TRL's or Alpaca's, if the row has those fields, whatever else it has.
std::optional<Form> published_form_of(const Fields& fields);

[[noreturn]] void refuse_missing(const Fields& fields, const std::string& name, std::string_view config_key);

/// The text of a field that the row must have, and that `config_key` can name.
std::string take_named_text(Fields& fields, const std::string& name, std::string_view config_key);

/// Alpaca's prompt: the instruction, and any input after a blank line.
PairRow with_input(std::string instruction, Fields& fields);

class FormChooser {
 public:
  /// `settings` must outlive it.
  FormChooser(const DataSettings& settings, bool is_encoder_decoder);

  /// The columns by which a table's header is known.
  ReaderOptions reader_options() const;

  Form form_of(const Fields& fields) const;

  /// Those of `named_fields` that the row has.
  std::vector<std::string> named_fields_in(const Fields& fields) const;

 private:
  bool has_templates() const;
  bool has_half_of_named_pair(const Fields& fields, Form published) const;
  [[noreturn]] void refuse(const Fields& fields) const;

  const DataSettings& settings_;
  bool is_encoder_decoder_;
  std::vector<std::string> named_;
};

}  // namespace ckpt::data
