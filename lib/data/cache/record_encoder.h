#pragma once

#include "data/cache/token_table.h"
#include "data/cache/tokenize_job.h"
#include "data/rows/preference_encoder.h"
#include "data/rows/row_encoder.h"
#include "data/rows/row_parser.h"

namespace ckpt::data {

/// All that comes of one row of a file.
struct EncodedRecord {
  ParsedRow parsed;                 ///< Without its rows, which have become those below.
  std::vector<EncodedRow> rows;     ///< Of a preference, its two sequences, which make one row of the table.
  bool is_for_other_split = false;  ///< Then it has no rows.
  bool is_conversation = false;
  bool is_joined_pair = false;
  bool has_last_space = false;
  bool has_several_references = false;
  bool has_empty_source = false;
  bool has_empty_target = false;
  std::vector<std::string> unknown_characters;
};

/// Takes a file's rows into a table: `encode` on any thread, and then `write` in the order of the rows.
class RecordEncoder {
 public:
  /// The job must outlive it.
  explicit RecordEncoder(const TokenizeJob& job);

  ReaderOptions reader_options() const { return parser_.reader_options(); }

  /// An InputError gives cause and remedy; the caller adds the place.
  EncodedRecord encode(const Value& fields) const;

  /// Appends the rows that are kept, until the table has `row_limit`, and reports the rest.
  void write(const EncodedRecord& record, LinePlace place, int64_t row_limit, TableWriter& table) const;

 private:
  bool is_for_other_split(const Row& row) const;
  void write_row(std::span<const EncodedRow> sequences, bool is_alternative, LinePlace place, TableWriter& table) const;
  bool keeps(std::span<const EncodedRow> sequences, LinePlace place, LoadReport& report) const;

  const TokenizeJob& job_;
  RowParser parser_;
  RowEncoder encoder_;
  PreferenceEncoder preference_encoder_;
};

}  // namespace ckpt::data
