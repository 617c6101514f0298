#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/settings.h"
#include "data/model_inputs.h"
#include "data/row_sizes.h"
#include "tokenizer/tokenizer.h"

namespace ckpt {

namespace data {
struct TableSequence;
struct TableSummary;
struct TokenTable;
}  // namespace data

inline constexpr int32_t kIgnoredLabel = -100;

/// One row as Transformers would be given it: labels are not shifted. Views into its Dataset.
struct Example {
  std::span<const int32_t> input_ids;
  std::span<const int32_t> labels;
};

/// What a row's decoder positions must predict, from position 0. Nothing predicts a decoder-only row's first label.
std::span<const int32_t> predicted_labels(std::span<const int32_t> labels, const ModelInputs& model);

/// The rows that one source of a mixture gave.
struct MixtureSource {
  int64_t first_row = 0;
  int64_t rows = 0;
  SourceWeight weight;
};

enum class Split : uint8_t { kTrain, kEval };

/// The config key that gives those rows.
std::string name_of(Split split, const DataSettings& settings);

/// What the text that a model writes for an evaluation row is compared with.
struct Reference {
  uint64_t prompt_hash = 0;         ///< Of the text before the answer, if there is a `text`.
  std::optional<std::string> text;  ///< As the file has it. Nothing for plain text, token ids and tool calls.
  bool is_alternative = false;      ///< A further reference of the row before, from a list in one row of the file.
};

/// Tokenised, truncated and validated rows, in file order. No method takes longer for more rows.
class Dataset {
 public:
  /// Maps the rows from the token cache, first tokenising them, or waiting for another process to, if they are not
  /// there. `tokenizer` may be null; text rows are then refused. It must outlive the Dataset, which tokenises again
  /// if its cache is damaged.
  /// With `sample_rows`, reading stops after that many rows and the cache is not used.
  static Dataset load(Split split, const DataSettings& settings, const ModelInputs& model, const Tokenizer* tokenizer,
                      std::optional<int64_t> sample_rows = std::nullopt);

  Split split() const { return split_; }
  bool is_sample() const { return is_sample_; }

  int64_t size() const { return size_; }

  /// Of a preference, the prompt with the chosen answer.
  Example operator[](int64_t row) const;

  /// For preferences only: the same prompt tokens with the rejected answer.
  Example rejected(int64_t row) const;

  /// 2 if the rows are preferences, else 1.
  int64_t sequences_per_row() const { return sequences_per_row_; }

  /// "FILE:LINE", for messages.
  std::string origin(int64_t row) const;

  /// The same for the first few of these rows.
  std::string origins(std::span<const int64_t> rows) const;

  /// By row, for evaluation rows only; of a preference, its chosen answer. Unlike the other methods, this reads all.
  std::vector<Reference> references() const;

  /// Of all its tables together.
  data::TableSummary summary() const;

  /// The most tokens that any row puts through the model: encoder and decoder, and all its sequences, together.
  int64_t longest_row_tokens() const;

  /// Bounds the sequences of any `rows` consecutive rows of a batch. There are fewer if the data set has fewer, unless
  /// it is a mixture, whose batches can hold a row more than once.
  RowSizes greatest_sizes(int64_t rows) const;

  /// A hash of every row's ids and labels, which so covers files, tokenizer and truncation.
  std::string fingerprint() const;

  /// Empty unless the sources have weights.
  const std::vector<MixtureSource>& mixture() const { return mixture_; }

  /// Whether any row was written in data.chat_format.
  bool has_conversations() const;

  /// About rows that were truncated, dropped or skipped, or that are probably not what their author meant.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  /// One source of a mixture, or else all the files.
  struct Part {
    std::vector<std::filesystem::path> files;
    std::shared_ptr<const data::TokenTable> table;
    int64_t first_row = 0;
  };

  const Part& part_of(int64_t row) const;
  data::TableSequence sequence_of(int64_t row, int64_t index) const;

  std::vector<Part> parts_;
  std::vector<MixtureSource> mixture_;
  std::vector<std::string> warnings_;
  int64_t size_ = 0;
  int64_t sequences_per_row_ = 1;
  Split split_ = Split::kTrain;
  bool is_sample_ = false;
};

}  // namespace ckpt
