#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/settings.h"
#include "tokenizer/tokenizer.h"

namespace ckpt {

inline constexpr int32_t kIgnoredLabel = -100;

/// What the data code needs to know of a model.
struct ModelInputs {
  bool encoder_decoder = false;
  int64_t vocab_size = 0;
  std::optional<int64_t> position_limit;  ///< The longest sequence that the model can take.
  int32_t decoder_start_id = 0;           ///< Encoder-decoder only.
  int32_t pad_id = 0;                     ///< Encoder-decoder only: the decoder's input after an ignored label.
};

/// One row as Transformers would be given it: labels are not shifted. Views into its Dataset.
struct Example {
  std::span<const int32_t> input_ids;
  std::span<const int32_t> labels;
};

/// What a row's decoder positions must predict, from position 0. Nothing predicts a decoder-only row's first label.
std::span<const int32_t> predicted_labels(std::span<const int32_t> labels, const ModelInputs& model);

/// Tokenised, truncated and validated rows, in file order.
class Dataset {
 public:
  /// `config_key` is "data.train" or "data.eval". `tokenizer` may be null; text rows are then refused.
  /// With `row_limit`, reading stops after that many rows.
  static Dataset load(const std::vector<std::filesystem::path>& patterns, const std::string& config_key,
                      const DataSettings& settings, const ModelInputs& model, const Tokenizer* tokenizer,
                      std::optional<int64_t> row_limit = std::nullopt);

  int64_t size() const;
  Example operator[](int64_t row) const;

  /// "FILE:LINE", for messages.
  std::string origin(int64_t row) const;

  /// The most tokens that any row puts through the model, encoder and decoder together.
  int64_t longest_row_tokens() const;

  /// A hash of every row's ids and labels, which so covers files, tokenizer and truncation.
  std::string fingerprint() const;

  /// What `load` logged about truncated and dropped rows.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  /// Ranges of `tokens_`. Labels that equal the input share its range.
  struct StoredRow {
    size_t input_start, label_start;
    uint32_t input_count, label_count;
    uint32_t file, line;
  };

  void append(const Example& example, uint32_t file, uint32_t line);

  std::vector<int32_t> tokens_;
  std::vector<StoredRow> rows_;
  std::vector<std::filesystem::path> files_;
  std::vector<std::string> warnings_;
  int64_t longest_row_tokens_ = 0;
  bool encoder_decoder_ = false;
};

}  // namespace ckpt
