#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "data/dataset.h"
#include "support/scratch_folder.h"

namespace ckpt::testing {

using Ids = std::vector<int32_t>;

inline constexpr int32_t kEnd = 1;
inline constexpr int32_t kStart = 2;
inline constexpr int32_t kNone = kIgnoredLabel;

/// Each byte is its own id, so expected ids can be written as characters.
struct ByteTokenizer : Tokenizer {
  Ids encode(std::string_view text) const override {
    Ids ids;
    for (const unsigned char byte : text) ids.push_back(byte);
    return ids;
  }
  std::string decode(std::span<const int32_t> ids) const override { return {ids.begin(), ids.end()}; }
  std::optional<int32_t> start_id() const override { return start; }
  std::optional<int32_t> end_id() const override { return end; }
  std::vector<std::filesystem::path> files() const override { return {}; }

  std::optional<int32_t> start;
  std::optional<int32_t> end = kEnd;
};

/// Loads rows for a decoder-only model, unless a test changes the members.
struct DataFolder {
  Dataset load_files(const std::vector<std::filesystem::path>& patterns, std::optional<int64_t> limit = {}) const {
    return Dataset::load(patterns, "data.train", settings, model, has_tokenizer ? &tokenizer : nullptr, limit);
  }

  Dataset load(const std::string& text, std::optional<int64_t> limit = {}) const {
    return load_files({folder.write("rows.jsonl", text)}, limit);
  }

  /// The message of the InputError that loading must throw.
  std::string refusal(const std::string& text) const {
    try {
      load(text);
    } catch (const InputError& error) {
      return error.what();
    }
    return "nothing was refused";
  }

  ScratchFolder folder;
  DataSettings settings;
  ModelInputs model{.vocab_size = 256, .position_limit = std::nullopt};
  ByteTokenizer tokenizer;
  bool has_tokenizer = true;
};

inline Ids inputs(const Dataset& dataset, int64_t row = 0) {
  return {dataset[row].input_ids.begin(), dataset[row].input_ids.end()};
}

inline Ids labels(const Dataset& dataset, int64_t row = 0) {
  return {dataset[row].labels.begin(), dataset[row].labels.end()};
}

}  // namespace ckpt::testing
