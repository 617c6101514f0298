#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "data/dataset.h"
#include "data/load_report.h"

namespace ckpt::data {

/// A sequence's range of tokens: its input, and then its labels unless they equal the input.
struct StoredSequence {
  uint64_t start = 0;
  uint32_t input_count = 0;
  uint32_t own_label_count = 0;
  LinePlace place;

  uint64_t token_count() const { return uint64_t{input_count} + own_label_count; }
};

struct TableSequence {
  /// `tokens` is the sequence's own range.
  TableSequence(const StoredSequence& stored, std::span<const int32_t> tokens);

  Example example;
  LinePlace place;
};

/// How many sequences there are of each size.
using Histogram = std::map<int64_t, int64_t>;

/// All that is known of a table without reading its rows.
struct TableSummary {
  int64_t rows = 0;
  int64_t sequences_per_row = 1;  ///< A preference has two: the chosen, and then the rejected.
  int64_t tokens = 0;
  int64_t reference_bytes = 0;
  int64_t longest_row_tokens = 0;
  int64_t rows_of_other_split = 0;  ///< Under data.eval_fraction.
  bool is_partial = false;          ///< Reading stopped at a row limit.
  bool has_conversations = false;
  bool has_sources = false;  ///< Pairs, also those that became conversations.
  bool has_plain_pairs = false;
  bool has_last_spaces = false;   ///< Sources of plain pairs that end in a space.
  bool has_joined_pairs = false;  ///< Prompts that are tokenised together with their completions.
  Histogram encoder_lengths, decoder_lengths, scored_labels;
  std::string fingerprint;
  LoadReport report;

  int64_t sequences() const { return rows * sequences_per_row; }

  /// Adds what a report on several tables shows: counts, lengths, forms and fields.
  void add(const TableSummary& other);
};

/// The tokenised rows of some files, in memory or in the cache. Safe to share between threads.
struct TokenTable {
  virtual ~TokenTable() = default;

  /// Each row's sequences follow one another. The views last as long as the table.
  virtual TableSequence sequence(int64_t index) const = 0;

  /// By row, for evaluation rows only.
  virtual std::vector<Reference> references() const = 0;

  TableSummary summary;
};

/// From a table's array of references, which has a line of JSON for each.
std::vector<Reference> parse_references(std::string_view lines);

/// Is given what comes next in a table's three arrays: some sequences, with just their tokens.
using TableSink = std::function<void(std::span<const StoredSequence> sequences, std::span<const int32_t> tokens,
                                     std::span<const char> references)>;

/// Writes a whole table to the sink.
using TableSource = std::function<TableSummary(const TableSink& sink)>;

std::shared_ptr<const TokenTable> table_in_memory(const TableSource& source);

/// Lays rows out and sums them up, holding only the last few.
class TableWriter {
 public:
  TableWriter(const ModelInputs& model, TableSink sink);

  /// All rows of a table have the same number of sequences.
  void append_row(std::span<const Example> sequences, LinePlace place);
  void append_reference(const Reference& reference);
  TableSummary& summary() { return summary_; }
  TableSummary finish();

 private:
  /// Returns the tokens that it puts through the model.
  int64_t append_sequence(const Example& example, LinePlace place);
  void flush();

  ModelInputs model_;
  TableSink sink_;
  TableSummary summary_;
  Hasher hasher_;
  std::vector<StoredSequence> sequences_;
  std::vector<int32_t> tokens_;
  std::string references_;
};

}  // namespace ckpt::data
